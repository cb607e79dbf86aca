blueprint:
  name: "Visitor detection: a visitor at night"
  description: >-
    Tells you when the sensors suggest a visitor during the night, and again if that is withdrawn.
    It takes minutes and can miss a visit, so it is no burglar or emergency alarm.
  domain: automation
  source_url: https://github.com/visitor-detection/visitor-detection/blob/main/custom_components/visitor_detection/blueprints/automation/visitor_detection/visitor_at_night.yaml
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
    night_start:
      name: Night starts
      default: "23:00:00"
      selector:
        time:
    night_end:
      name: Night ends
      default: "06:00:00"
      selector:
        time:
    on_staying:
      name: Also when a visitor is still there as the night starts
      default: true
      selector:
        boolean:
    phones:
      name: Phones
      description: Without a phone, the notice appears among Home Assistant's own notifications.
      default: []
      selector:
        device:
          multiple: true
          filter:
            integration: mobile_app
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
      type: visit_started
  - trigger: event
    event_type: visitor_detection_event
    event_data:
      device_id: !input home
      type: visit_retracted
  - trigger: time
    at: !input night_start
    enabled: !input on_staying

actions:
  - action: visitor_detection.send_notice
    data:
      device_id: !input home
      kind: visitor_at_night
      phones: !input phones
      dashboard: !input dashboard
      sender: "{{ this.entity_id }}"
      event: "{{ trigger.event.data if trigger.event is defined else {} }}"
      options:
        start: !input night_start
        end: !input night_end
    response_variable: result
  - condition: "{{ result.notices != [] }}"
  - variables:
      title: "{{ result.notices[0].title }}"
      message: "{{ result.notices[0].message }}"
      url: "{{ result.notices[0].url }}"
      quiet: "{{ result.notices[0].quiet }}"
  - sequence: !input also
