blueprint:
  name: "Visitor detection: notify on a visit"
  description: >-
    Tells your phone of each visit and asks "Was this a visit?". The answer corrects the log,
    however late it is given. If a visit is withdrawn, the notification says so.
  domain: automation
  source_url: https://github.com/visitor-detection/visitor-detection/blob/main/custom_components/visitor_detection/blueprints/automation/visitor_detection/notify_on_visit.yaml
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
    on_start:
      name: When a visit starts
      default: true
      selector:
        boolean:
    on_end:
      name: When a visit ends
      description: Replaces the first notification, and says how long the visit lasted.
      default: true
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
    {{ (data.get('type') or data.get('action')) | string is match('visit_|VISITOR_DETECTION:') }}

actions:
  - action: visitor_detection.send_notice
    data:
      device_id: !input home
      kind: visit
      phones: !input phones
      dashboard: !input dashboard
      sender: "{{ this.entity_id }}"
      event: "{{ trigger.event.data if trigger.event is defined else {} }}"
      options:
        start: !input on_start
        end: !input on_end
    response_variable: result
  - condition: "{{ result.notices != [] }}"
  - variables:
      title: "{{ result.notices[0].title }}"
      message: "{{ result.notices[0].message }}"
      url: "{{ result.notices[0].url }}"
      quiet: "{{ result.notices[0].quiet }}"
  - sequence: !input also
