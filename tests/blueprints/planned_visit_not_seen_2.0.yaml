blueprint:
  name: "Visitor detection: planned visit not seen"
  description: >-
    Tells you when a planned call is overdue or was not seen, and replaces the notice with what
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
      name: As soon as a call is overdue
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

variables:
  phones: !input phones
  dashboard: !input dashboard
  home: !input home
  chosen:
    not_seen: true
    overdue: !input on_overdue
    late: !input on_late
    short: !input on_short
    unsure: !input on_unsure
    no_data: !input on_no_data
  wanted: "{{ chosen.items() | selectattr(1) | map('first') | list }}"
  # A button carries its call's id, so nothing has to wait for the answer.
  prefix: "VISITOR_DETECTION:{{ home }}:"
  # The integration words the calls themselves.
  texts:
    en:
      came: They came
      cancelled: Cancelled
      unsaved: An answer could not be saved. The call may no longer be in the log.
    de:
      came: Jemand war da
      cancelled: Abgesagt
      unsaved: Eine Antwort wurde nicht gespeichert. Der Termin steht vielleicht nicht mehr im Protokoll.
    es:
      came: Sí vino
      cancelled: Cancelada
      unsaved: No se pudo guardar una respuesta. Puede que la visita prevista ya no esté en el registro.
    fr:
      came: Elle a eu lieu
      cancelled: Annulée
      unsaved: Une réponse n'a pas pu être enregistrée. La visite prévue n'est peut-être plus dans le journal.
    nl:
      came: Wel geweest
      cancelled: Afgezegd
      unsaved: Een antwoord is niet opgeslagen. De afspraak staat mogelijk niet meer in het logboek.
  words: >-
    {{ texts[device_entities(home) | map('state_attr', 'language') | select('in', texts) | first | default('en')] }}
  call: "{{ trigger.event.data }}"
  news: "{{ (call.get('type') | string).removeprefix('planned_visit_') }}"
  alarming: >-
    {{ [news, call.get('outcome'), call.get('first_outcome'), call.get('previous_outcome')]
      | select('in', wanted) | list != []
      or (chosen.overdue and (news == 'arrived' or call.get('previous_outcome') == 'pending')) }}
  # "Nobody yet" must not stay on the phones.
  follows: "{{ chosen.overdue and call.get('overdue', false) }}"

triggers:
  - trigger: event
    id: news
    event_type: visitor_detection_event
    event_data:
      device_id: !input home
  - trigger: event
    id: answer
    event_type: mobile_app_notification_action

conditions:
  - >-
    {% if trigger.id == 'answer' %}
      {{ (call.get('action') | string).startswith((prefix ~ 'came:', prefix ~ 'cancelled:')) }}
    {% else %}
      {{ call.type.startswith('planned_visit_') and (alarming or follows) }}
    {% endif %}

actions:
  - if:
      - condition: trigger
        id: answer
    then:
      - variables:
          pressed: "{{ dict(zip(('answer', 'call_id'), call.action.split(':', 3)[2:])) }}"
      - action: visitor_detection.answer_call
        continue_on_error: true
        data: "{{ dict(pressed, device_id=home) }}"
        response_variable: answered
      - if: "{{ answered is defined }}"
        then:
          - stop: The answer's own event tells every phone
      - variables:
          call: "{{ {'call_id': pressed.call_id, 'message': words.unsaved} }}"
          news: unsaved
  - variables:
      differ: "{{ call.get('previous_answer') is not none }}"
      message: "{{ call.message }}"
      ask: >-
        {{ differ or news in ('overdue', 'unsaved')
          or (call.outcome in ('not_seen', 'unsure', 'no_data') and not call.answer) }}
      buttons: >-
        {{ [
          {'action': prefix ~ 'came:' ~ call.call_id, 'title': words.came},
          {'action': prefix ~ 'cancelled:' ~ call.call_id, 'title': words.cancelled},
        ] if ask else [] }}
      # The arrival has sounded already.
      expected: "{{ call.get('after_arrival') and call.get('offered') and call.outcome not in wanted }}"
      quiet: >-
        {{ not (differ or news in ['arrived', 'unsaved']
          or (not call.answer and (news in wanted or (news == 'changed' and alarming and not expected)))) }}
      tag: "call-{{ home }}-{{ call.call_id }}"
      # One template keeps an id like "1e10" a text.
      place: "{{ {'visitor_detection_call': call.call_id} }}"
  # From here on, all the notice blueprints are the same.
  - variables:
      title: "{{ device_name(home) }}"
      url: >-
        {% set path = dashboard | string | trim | regex_replace('^https?://[^/]*|[?#].*', '') -%}
        /{{ path.strip('/') | replace(' ', '%20') }}?{{ place | urlencode }}
      # A phone that has been deleted has no name.
      waiting: "{{ zip(phones, phones | map('device_attr', 'name')) | selectattr(1) | map('first') | list }}"
      phoneless: "{{ not waiting }}"
  - parallel:
      # A missing action ends a sequence in spite of continue_on_error. So four senders share the
      # waiting phones, and the others go on if one is lost.
      - &sender
        repeat:
          for_each: "{{ waiting }}"
          sequence:
            - condition: "{{ repeat.item in waiting }}"
            - variables:
                waiting: "{{ waiting | reject('eq', repeat.item) | list }}"
            - action: "notify.{{ ('mobile_app_' ~ device_attr(repeat.item, 'name')) | slugify }}"
              continue_on_error: true
              # Android reads HTML. One template for it all keeps a name like "1.50" a text.
              data: >-
                {% set bracket = '<' if device_attr(repeat.item, 'manufacturer') == 'Apple' else '&lt;' %}
                {% set silence = {
                  'channel': 'Visitor detection updates',
                  'importance': 'low',
                  'push': {'interruption-level': 'passive'},
                } %}
                {{ {
                  'title': device_name(home) | replace('<', bracket),
                  'message': message | replace('<', bracket),
                  'data': dict(
                    silence if quiet else {'priority': 'high'},
                    tag=tag, url=url, clickAction=url, actions=buttons,
                  ),
                } }}
      - *sender
      - *sender
      - *sender
      - if: "{{ phoneless }}"
        then:
          - action: persistent_notification.create
            data: >-
              {% set markdown = '([][\\\\`*_<>#~&|@]|:(?=//)|(?<=www)[.])' %}
              {% set text, name = [message, device_name(home)] | map('regex_replace', markdown, '\\\\\\1') %}
              {{ {
                'title': device_name(home),
                'message': text ~ '\n\n[' ~ name ~ '](' ~ url ~ ')',
                'notification_id': tag,
              } }}
      - sequence: !input also
