confirm_visit:
  fields:
    device_id: &device
      required: true
      selector:
        device:
          integration: visitor_detection
    visit_id: &visit
      required: true
      selector:
        text:
    origin: &origin
      selector:
        select:
          translation_key: origin
          options: [action, card, notification]
reject_visit: &about_a_visit
  fields:
    device_id: *device
    visit_id: *visit
    origin: *origin
restore_visit: *about_a_visit
name_visit:
  fields:
    device_id: *device
    visit_id: *visit
    name: &text
      selector:
        text:
    note: &note
      selector:
        text:
          multiline: true
    origin: *origin
add_visit:
  fields:
    device_id: *device
    start: &time
      required: true
      selector:
        datetime:
    end:
      selector:
        datetime:
    visit_id: *text
    name: *text
    note: *note
    cover_several: &choice
      selector:
        boolean:
    origin: *origin
someone_is_here: &about_now
  fields:
    device_id: *device
    origin: *origin
alone_now: *about_now
undo_correction:
  fields:
    device_id: *device
    correction_id: *visit
    origin: *origin
get_visits:
  fields:
    device_id: *device
    start: &optional_time
      selector:
        datetime:
    end: *optional_time
    include_rejected: *choice
    include_corrections: *choice
get_report:
  fields:
    device_id: *device
    start: *optional_time
    end: *optional_time
answer_call:
  fields:
    device_id: *device
    call_id: *visit
    answer:
      required: true
      selector:
        select:
          translation_key: answer
          options: [came, did_not_come, cancelled, this_visit, not_this_visit, dont_know]
    visit_id: *text
    note: *note
    origin: *origin
answer_question:
  fields:
    device_id: *device
    question_id: *visit
    answer:
      required: true
      selector:
        select:
          translation_key: question_answer
          options: ["yes", "no", dont_know]
    origin: *origin
forget:
  fields:
    device_id: *device
    start: *time
    end: *time
relearn:
  fields:
    device_id: *device
    from_history:
      default: true
      selector:
        boolean:
send_notice:
  fields:
    device_id: *device
    kind:
      required: true
      example: weekly_digest
      selector:
        text:
    phones:
      selector:
        device:
          integration: mobile_app
          multiple: true
    dashboard: *text
    sender: *text
    options: &object
      selector:
        object:
    event: *object
