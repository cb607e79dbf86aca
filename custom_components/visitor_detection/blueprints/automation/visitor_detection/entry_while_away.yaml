blueprint:
  name: "Visitor detection: someone is in while everyone is away"
  description: >-
    Tells you when someone comes in while every resident's phone is away. It needs a person for each
    resident in the integration's options. A late or stuck phone can set it off, and it is no
    burglar alarm.
  domain: automation
  source_url: https://github.com/visitor-detection/visitor-detection/blob/main/custom_components/visitor_detection/blueprints/automation/visitor_detection/entry_while_away.yaml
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

triggers:
  - trigger: visitor_detection.entry_while_away
    id: entry_while_away
    target:
      device_id: !input home

actions:
  - action: visitor_detection.send_notice
    data:
      device_id: !input home
      kind: entry_while_away
      phones: !input phones
      dashboard: !input dashboard
      sender: "{{ this.entity_id }}"
      event:
        device_id: !input home
        type: "{{ trigger.id | default('') }}"
        since: "{{ trigger.since | default(none) }}"
    response_variable: result
  - condition: "{{ result.notices != [] }}"
  - variables:
      title: "{{ result.notices[0].title }}"
      message: "{{ result.notices[0].message }}"
      url: "{{ result.notices[0].url }}"
      quiet: "{{ result.notices[0].quiet }}"
  - sequence: !input also
