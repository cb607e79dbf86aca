blueprint:
  name: "Visitor detection: no company for days"
  description: >-
    Tells you, once a day, when there has been no visit for a number of days, or only carers. Time
    without data, paused or spent learning does not count.
  domain: automation
  source_url: https://github.com/visitor-detection/visitor-detection/blob/main/custom_components/visitor_detection/blueprints/automation/visitor_detection/no_company.yaml
  homeassistant:
    min_version: 2026.10.0
  input:
    days_sensor:
      name: Days since the last visit
      description: With planned visits set up, there is also a sensor that leaves planned care out.
      selector:
        entity:
          filter:
            integration: visitor_detection
            domain: sensor
            unit_of_measurement: d
    days:
      name: Days without company
      default: 3
      selector:
        number:
          min: 1
          max: 60
          mode: box
          unit_of_measurement: days
    time:
      name: Time of the notice
      default: "18:00:00"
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

variables:
  days_sensor: !input days_sensor

# A fixed time, because the sensor changes at any hour and on every restart.
triggers:
  - trigger: time
    at: !input time

conditions:
  - "{{ has_value(days_sensor) }}"

actions:
  - action: visitor_detection.send_notice
    data:
      device_id: "{{ device_id(days_sensor) }}"
      kind: no_company
      phones: !input phones
      dashboard: !input dashboard
      sender: "{{ this.entity_id }}"
      options:
        sensor: !input days_sensor
        days: !input days
    response_variable: result
  - condition: "{{ result.notices != [] }}"
  - variables:
      title: "{{ result.notices[0].title }}"
      message: "{{ result.notices[0].message }}"
      url: "{{ result.notices[0].url }}"
      quiet: "{{ result.notices[0].quiet }}"
  - sequence: !input also
