.dwelling: &dwelling
  target:
    entity:
      integration: visitor_detection
      domain: binary_sensor

visit_started: &visit
  <<: *dwelling
  fields:
    only_unplanned:
      required: true
      default: false
      selector:
        boolean:

visit_ended: *visit

visit_retracted: *dwelling

planned_visit_overdue: *dwelling

planned_visit_outcome:
  <<: *dwelling
  fields:
    outcomes:
      required: true
      default: [not_seen]
      selector:
        select:
          translation_key: outcome
          multiple: true
          mode: list
          options: [seen, late, short, not_seen, unsure, no_data, cancelled]
    changes:
      required: true
      default: true
      selector:
        boolean:

home_emptied: *dwelling

home_occupied: *dwelling

entry_while_away: *dwelling

visitor_left: *dwelling
