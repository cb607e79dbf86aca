blueprint:
  name: "Visitor detection: planned visit not seen"
  description: >-
    Tells you when a planned visit is overdue or was not seen, and replaces the notice with what
    then happens. Sensors can miss a visit, so this is a reason to ask, not proof. Choose the
    calendar or schedule of planned visits in the integration's options first.
  domain: automation
  source_url: https://github.com/visitor-detection/visitor-detection/blob/main/custom_components/visitor_detection/blueprints/automation/visitor_detection/planned_visit_not_seen.yaml
  homeassistant:
    min_version: 2026.10.0
  input:
    home:
      name: Home
      description: The Visitor detection device.
      selector:
        device:
          filter:
            integration: visitor_detection
    phones:
      name: Phones
      description: Without a phone, the notice appears among Home Assistant's own notifications.
      default: []
      selector:
        device:
          multiple: true
          filter:
            integration: mobile_app
    on_overdue:
      name: As soon as a planned visit is overdue
      description: An early "nobody yet", once the grace time is over.
      default: true
      selector:
        boolean:
    on_late:
      name: Also when it was late
      default: false
      selector:
        boolean:
    on_short:
      name: Also when it was short
      default: false
      selector:
        boolean:
    on_unsure:
      name: Also when the sensors are unsure
      description: The notice is quiet if somebody probably came.
      default: true
      selector:
        boolean:
    on_no_data:
      name: Also when there was no data to tell
      default: false
      selector:
        boolean:
    dashboard:
      name: Dashboard
      description: The path of a view with the card, such as /dashboard-care/0. A tap opens it.
      default: /visitor-detection
      selector:
        text:
    also:
      name: Also do this
      description: Optional. The variables `title`, `message` and `url` hold the notice.
      default: []
      selector:
        action:

mode: queued
max: 50

# A trace would keep the times of a visit that has been forgotten.
trace:
  stored_traces: 0

triggers:
  - trigger: event
    event_type: visitor_detection_event
    event_data:
      device_id: !input home
  - trigger: event
    event_type: mobile_app_notification_action

conditions:
  - >-
    {% set data = trigger.event.data %}
    {{ (data.get('type') or data.get('action')) | string is match('planned_visit_|VISITOR_DETECTION:') }}

actions:
  - action: visitor_detection.send_notice
    data:
      device_id: !input home
      kind: planned_visit
      phones: !input phones
      dashboard: !input dashboard
      sender: "{{ this.entity_id }}"
      event: "{{ trigger.event.data if trigger.event is defined else {} }}"
      options:
        overdue: !input on_overdue
        late: !input on_late
        short: !input on_short
        unsure: !input on_unsure
        no_data: !input on_no_data
    response_variable: result
  - condition: "{{ result.notices != [] }}"
  - variables:
      title: "{{ result.notices[0].title }}"
      message: "{{ result.notices[0].message }}"
      url: "{{ result.notices[0].url }}"
      quiet: "{{ result.notices[0].quiet }}"
  - sequence: !input also
