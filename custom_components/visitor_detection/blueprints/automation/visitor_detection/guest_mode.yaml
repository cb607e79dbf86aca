blueprint:
  name: "Visitor detection: guest mode"
  description: >-
    Turns a guest mode switch on when a visit starts, and off when someone has left by the door, or
    2 hours after the last sign of the visitor. Use it to hold back announcements or automatic
    lights. Do not let it unlock a door or disarm an alarm.
  domain: automation
  source_url: https://github.com/visitor-detection/visitor-detection/blob/main/custom_components/visitor_detection/blueprints/automation/visitor_detection/guest_mode.yaml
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
    switches:
      name: Turn on during a visit
      description: Usually a toggle helper that your other automations check.
      selector:
        entity:
          multiple: true
          filter:
            - domain: input_boolean
            - domain: switch
              device_class: [outlet, switch]
    on_arrival:
      name: Also do this when a visit starts
      default: []
      selector:
        action:
    on_departure:
      name: Also do this when it is over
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
  selected: !input switches
  # The Pause switch would stop the detection of the visit's end.
  targets: >-
    {{ ([selected] if selected is string else selected)
       | reject('in', integration_entities('visitor_detection')) | list }}

# Events, unlike the sensor's state, are not repeated by a restart or an outage.
triggers:
  - trigger: event
    id: started
    event_type: visitor_detection_event
    event_data:
      device_id: !input home
      type: visit_started
      end: null
  - trigger: visitor_detection.visitor_left
    id: visitor_left
    target:
      device_id: !input home

actions:
  - if:
      - condition: trigger
        id: started
    then:
      - action: homeassistant.turn_on
        target:
          entity_id: "{{ targets }}"
      - sequence: !input on_arrival
    else:
      - action: homeassistant.turn_off
        target:
          entity_id: "{{ targets }}"
      - sequence: !input on_departure
