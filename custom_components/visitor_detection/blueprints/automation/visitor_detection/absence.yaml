blueprint:
  name: "Visitor detection: left at night, not back, or door left open"
  description: >-
    Tells you when the home empties during the night, stays empty for long, or has a door left open.
    The return replaces the notice. It takes about 10 minutes and can miss a departure, so it is no
    emergency alarm.
  domain: automation
  source_url: https://github.com/visitor-detection/visitor-detection/blob/main/custom_components/visitor_detection/blueprints/automation/visitor_detection/absence.yaml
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
    hours:
      name: Not back after
      description: 0 turns this notice off.
      default: 6
      selector:
        number:
          min: 0
          max: 72
          unit_of_measurement: h
          mode: box
    doors:
      name: Doors that should not stay open
      default: []
      selector:
        entity:
          multiple: true
          filter:
            domain: binary_sensor
            device_class: [door, garage_door, opening]
    minutes:
      name: A door counts as left open after
      default: 10
      selector:
        number:
          min: 1
          max: 240
          unit_of_measurement: min
          mode: box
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

# A trace would keep the times that have been forgotten.
trace:
  stored_traces: 0

trigger_variables:
  home: !input home
  hours: !input hours

triggers:
  - trigger: visitor_detection.home_emptied
    id: home_emptied
    target:
      device_id: !input home
  - trigger: visitor_detection.home_occupied
    id: home_occupied
    target:
      device_id: !input home
  # Unlike a timer, the Occupancy sensor's `since` survives a restart.
  - trigger: template
    id: not_back
    # After a restart, the attribute returns before the integration accepts actions.
    for:
      seconds: 30
    value_template: >-
      {% set since = device_entities(home) | map('state_attr', 'since') | select | first | default %}
      {{ since != '' and hours > 0 and now() - as_datetime(since) >= timedelta(hours=hours) }}
  - trigger: state
    entity_id: !input doors
    to: "on"
    for:
      minutes: !input minutes
  - trigger: state
    entity_id: !input doors
    to: "off"
  - trigger: visitor_detection.visitor_left
    id: visitor_left
    target:
      device_id: !input home

actions:
  - action: visitor_detection.send_notice
    data:
      device_id: !input home
      kind: absence
      phones: !input phones
      dashboard: !input dashboard
      sender: "{{ this.entity_id }}"
      event:
        device_id: !input home
        type: "{{ trigger.id | default('') }}"
        since: "{{ trigger.since | default(none) }}"
      options:
        start: !input night_start
        end: !input night_end
        hours: !input hours
        doors: !input doors
        minutes: !input minutes
    response_variable: result
  - condition: "{{ result.notices != [] }}"
  - variables:
      title: "{{ result.notices[0].title }}"
      message: "{{ result.notices[0].message }}"
      url: "{{ result.notices[0].url }}"
      quiet: "{{ result.notices[0].quiet }}"
  - sequence: !input also
