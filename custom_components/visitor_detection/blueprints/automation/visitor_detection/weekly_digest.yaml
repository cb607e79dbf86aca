blueprint:
  name: "Visitor detection: weekly digest"
  description: >-
    Tells you once a week how many planned visits were kept and not seen in the last 7 whole days,
    and how much other company there was against this person's usual.
  domain: automation
  source_url: https://github.com/visitor-detection/visitor-detection/blob/main/custom_components/visitor_detection/blueprints/automation/visitor_detection/weekly_digest.yaml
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
    weekday:
      name: Day of the notice
      default: mon
      selector:
        select:
          options:
            - { value: mon, label: Monday }
            - { value: tue, label: Tuesday }
            - { value: wed, label: Wednesday }
            - { value: thu, label: Thursday }
            - { value: fri, label: Friday }
            - { value: sat, label: Saturday }
            - { value: sun, label: Sunday }
    time:
      name: Time of the notice
      default: "09:00:00"
      selector:
        time:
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
  - trigger: time
    at: !input time
    weekday: !input weekday

actions:
  - action: visitor_detection.send_notice
    data:
      device_id: !input home
      kind: weekly_digest
      phones: !input phones
      dashboard: !input dashboard
      sender: "{{ this.entity_id }}"
    response_variable: result
  - condition: "{{ result.notices != [] }}"
  - variables:
      title: "{{ result.notices[0].title }}"
      message: "{{ result.notices[0].message }}"
      url: "{{ result.notices[0].url }}"
      quiet: "{{ result.notices[0].quiet }}"
  - sequence: !input also
