blueprint:
  name: "Visitor detection: an unexpected visitor"
  description: >-
    Tells you of visits that match no planned visit. Set any of the three limits to hear only of
    long visits, repeated ones or several people; one that is met is enough. Detection takes
    minutes and can miss a visit, so this is no burglar or emergency alarm.
  domain: automation
  source_url: https://github.com/visitor-detection/visitor-detection/blob/main/custom_components/visitor_detection/blueprints/automation/visitor_detection/unexpected_visitor.yaml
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
    long:
      name: Only visits of at least
      description: The notice comes as the visit reaches this length. 0 sets no limit.
      default: 0
      selector:
        number:
          min: 0
          max: 1440
          mode: box
          unit_of_measurement: min
    repeated:
      name: Only from this many unplanned visits in 24 hours
      description: 0 sets no limit.
      default: 0
      selector:
        number:
          min: 0
          max: 20
          mode: box
    several:
      name: Only several people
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

variables:
  home: !input home
  long: !input long

triggers:
  - trigger: event
    event_type: visitor_detection_event
    event_data:
      device_id: !input home
  - trigger: time_pattern
    minutes: "*"

conditions:
  # The time trigger passes once, when the ongoing visit reaches the length `long`.
  - >-
    {% if trigger.event is defined %}
      {{ trigger.event.data.type is match('visit_') }}
    {% else %}
      {% set sensors = device_entities(home) | select('match', 'binary_sensor[.]') if long else [] %}
      {% set start = sensors | map('state_attr', 'start') | select | first | default(none) %}
      {% set due = start and start | as_timestamp + 60 * long %}
      {% set last_run = this.attributes.get('last_triggered') | as_timestamp(0) %}
      {{ start is not none and [last_run, now().timestamp() - 60] | min < due <= now().timestamp() }}
    {% endif %}

actions:
  - action: visitor_detection.send_notice
    data:
      device_id: !input home
      kind: unexpected_visitor
      phones: !input phones
      dashboard: !input dashboard
      sender: "{{ this.entity_id }}"
      event: "{{ trigger.event.data if trigger.event is defined else {} }}"
      options:
        long: !input long
        repeated: !input repeated
        several: !input several
    response_variable: result
  - condition: "{{ result.notices != [] }}"
  - variables:
      title: "{{ result.notices[0].title }}"
      message: "{{ result.notices[0].message }}"
      url: "{{ result.notices[0].url }}"
      quiet: "{{ result.notices[0].quiet }}"
  - sequence: !input also
