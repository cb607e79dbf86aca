import { correct } from "./actions.js";
import { month, week } from "./calendar.js";
import { callerRow } from "./callers.js";
import { callRow } from "./calls.js";
import { interruptDraft, resumeDraft } from "./drafts.js";
import { DEFAULTS, assertConfig, configForm } from "./editor.js";
import { Format, HOUR, addDays, daysBetween } from "./format.js";
import { CARD, DOMAIN, NAME, deviceIds, deviceName } from "./homes.js";
import { clearLink, readLink } from "./links.js";
import { button, icon, iconButton, note, section, when } from "./parts.js";
import { SPANS, datesOf, titleOf } from "./periods.js";
import { quality } from "./quality.js";
import { renderQuestions } from "./questions.js";
import { renderAbsence, renderResidents } from "./residents.js";
import "./sheet.js";
import { advise, describe } from "./status.js";
import { CARD_STYLES, COMMON } from "./styles.js";
import { Subscription, askOnce } from "./subscription.js";
import { timeline } from "./timeline.js";
import { LitElement, html, nothing } from "./vendor/lit.js";
import { noVisits, visitRow } from "./visits.js";
import { weeks } from "./weeks.js";
import { loadWords } from "./words.js";

const WATCHED = ["entities", "devices", "locale", "config", "connected"];
const FIRST_QUESTIONS = 3;
const NAVIGATION = ["location-changed", "popstate"];

class Card extends LitElement {
  static properties = {
    hass: { hasChanged: (hass, old) => WATCHED.some((key) => hass[key] !== old?.[key]) },
    deviceId: {},
    _config: { state: true },
    _format: { state: true },
    _span: { state: true },
    // Null is today, so that a card left open moves on at midnight.
    _date: { state: true },
    _subject: { state: true },
    _unfolded: { state: true },
  };
  static styles = [COMMON, CARD_STYLES];
  static getConfigForm = configForm;

  static getStubConfig(hass) {
    return { device_id: deviceIds(hass)[0] };
  }

  #overview = new Subscription(this);
  #shown = new Subscription(this);
  /** What every part needs to draw itself and to act. */
  #home;
  #link;

  constructor() {
    super();
    Object.assign(this, { _config: DEFAULTS, _span: "day", _date: null, _unfolded: [] });
  }

  setConfig(config) {
    assertConfig(config);
    this._config = { ...DEFAULTS, ...config };
    this.deviceId = config.device_id;
  }

  getCardSize() {
    const { show_timeline: day, show_visits: list, show_weeks: chart } = this._config;
    return 3 + (day ? 6 : 0) + (list ? 5 : 0) + (chart ? 4 : 0);
  }

  getGridOptions() {
    return { columns: 12, min_columns: 9, rows: "auto" };
  }

  connectedCallback() {
    super.connectedCallback();
    for (const event of NAVIGATION) window.addEventListener(event, this.#navigated);
    this.#navigated();
  }

  disconnectedCallback() {
    super.disconnectedCallback();
    for (const event of NAVIGATION) window.removeEventListener(event, this.#navigated);
    interruptDraft(this.#home?.deviceId, this._subject);
    this._subject = null;
  }

  #navigated = () => {
    this.#link = readLink();
    this.requestUpdate();
  };

  willUpdate(changed) {
    const { hass, _format: format } = this;
    if (changed.has("hass")) this.#loadFormat();
    if (!format) return;
    const overview = this.#overview.data;
    const home = (this.#home = {
      hass,
      format,
      deviceId: this.deviceId || deviceIds(hass)[0],
      // An open form outlasts a lost connection, so it needs the last known values.
      now: overview?.now ?? this.#home?.now,
      mayCorrect: overview?.may_correct ?? this.#home?.mayCorrect,
      open: (subject) => (this._subject = subject),
    });
    this.#overview.follow(home, { type: "overview", first_weekday: format.firstWeekday });
    if (overview && this.isConnected) this._subject ??= resumeDraft(home.deviceId);
    if (this.#overview.data && this.#link) this.#followLink();
    this.#shown.follow(home, this.#overview.data && this.#question());
  }

  async #loadFormat() {
    const { hass } = this;
    // It fails without a connection, and `hass` changes when that is back.
    const words = await loadWords(hass.connection, hass.locale.language).catch(() => null);
    if (words && hass.locale === this.hass.locale) this._format = new Format(this.hass, words);
  }

  get #today() {
    return this._format.dateOf(this.#home.now);
  }

  get #dates() {
    return datesOf(this._span, this._date ?? this.#today, this._format);
  }

  #question() {
    const [first, last] = this.#dates;
    const options = { include_planned: Boolean(this._config.show_planned) };
    if (this._span === "day") return { type: "day", date: first, ...options };
    return { type: "days", first, count: daysBetween(first, last) + 1, ...options };
  }

  #show(span, date) {
    this._span = span;
    this._date = date && date < this.#today ? date : null;
    this._unfolded = [];
  }

  /** With several homes on a page, only the card that has the visit or call opens it. */
  async #followLink() {
    const [kind, value] = this.#link;
    this.#link = null;
    if (kind === "view") {
      // A digest tells of the last seven days, and most of them may be in the week before this.
      if (SPANS.includes(value)) this.#show(value, value === "week" && addDays(this.#today, -4));
      return clearLink();
    }
    const subject = { [`${kind}_id`]: value };
    const found = await askOnce(this.#home, { type: "details", ...subject }).catch(() => ({}));
    const start = found.call?.planned_start ?? found.visit?.start;
    if (!readLink() || (!start && deviceIds(this.hass).length > 1)) return;
    clearLink();
    if (start) this.#show("day", this._format.dateOf(start));
    this._subject = subject;
  }

  async #tell(action, data) {
    const { message } = await correct(this.#home, action, data);
    if (!message) return;
    const options = { detail: { message }, bubbles: true, composed: true };
    this.dispatchEvent(new CustomEvent("hass-notification", options));
  }

  render() {
    if (!this._format) return nothing;
    const overview = this.#overview.data;
    const [symbol, tone, sentence] = overview ? describe(overview, this._format) : this.#problem();
    return html`<ha-card>
        <div class="now">
          <div class="badge ${tone}">${icon(symbol)}</div>
          <div>
            <h2>${this._config.title || deviceName(this.hass, this.#home.deviceId) || NAME}</h2>
            <p role="status">${sentence}</p>
          </div>
        </div>
        ${when(overview, () => this.#body(overview))}
      </ha-card>
      ${when(
        this._subject,
        () =>
          html`<visitor-detection-sheet
            .home=${this.#home}
            .subject=${this._subject}
            @close=${() => (this._subject = null)}
          ></visitor-detection-sheet>`,
      )}`;
  }

  #problem() {
    const { words } = this._format;
    const { connected, config } = this.hass;
    const refusal = config.components.includes(DOMAIN) ? this.#overview.error : "not_found";
    const error = connected ? refusal : "connection";
    if (!this.#home.deviceId) return ["alert-outline", "warning", words.not_set_up];
    if (!error) return ["dots-horizontal", "quiet", words.loading];
    return ["alert-outline", "warning", words[`error_${error}`] ?? words.advice_failed];
  }

  #body(overview) {
    const { _config: config, _format: format } = this;
    const { words } = format;
    const home = this.#home;
    const action = overview.present ? "alone_now" : "someone_is_here";
    const questions = overview.unanswered.map((call) => callRow(call, home));
    return html`<div class="advice">
        ${renderResidents(overview, format)}${advise(overview, home).map(note)}
      </div>
      <div class="tell">
        ${when(home.mayCorrect && overview.status !== "paused", () =>
          button(words[action], () => this.#tell(action)),
        )}
        ${when(overview.has_calls, () => button(words.report, () => home.open({ report: true })))}
      </div>
      <div class="body">
        ${when(home.mayCorrect && (overview.questions.length || overview.last_answer), () =>
          renderQuestions(overview, home, (name, data) => this.#tell(name, data)),
        )}
        ${when(config.show_planned && home.mayCorrect && questions.length, () =>
          this.#list("questions", words.needs_answer, questions, FIRST_QUESTIONS),
        )}
        ${when(config.show_timeline || config.show_visits || config.show_planned, () =>
          this.#period(overview),
        )}
        ${when(config.show_weeks, () => weeks(overview, format))}
        ${when(config.show_quality && (overview.quality || overview.no_quality_reason), () =>
          quality(overview, format),
        )}
      </div>`;
  }

  #period({ entropy_method: byEntropy }) {
    const { _config: config, _span: span } = this;
    const home = this.#home;
    const { words } = home.format;
    const [first, last] = this.#dates;
    const { data } = this.#shown;
    const move = (date) => () => this.#show(span, date);
    const past = last < this.#today;
    const controls = [
      iconButton("calendar-today", words.go_to_today, past && move(null)),
      iconButton("chevron-left", words.earlier, data?.has_earlier && move(addDays(first, -1))),
      iconButton("chevron-right", words.later, past && move(addDays(last, 1))),
    ];
    const tab = (each) =>
      html`<button
        class="chip"
        aria-pressed=${each === span}
        @click=${() => this.#show(each, this._date)}
      >
        ${words[each]}
      </button>`;
    // Until the answer for another span has come, the last one cannot be drawn.
    const day = span === "day" && data?.date && data;
    const days = span !== "day" && data?.days && (span === "week") === (data.days.length === 7);
    const content = html`<div class="chips tabs">${SPANS.map(tab)}</div>
      ${when(day && config.show_timeline, () => timeline(day, home, config.show_entropy ?? byEntropy))}
      ${when(days, () => ({ week, month })[span](data, home, (date) => this.#show("day", date)))}`;
    // On a slow connection, one day's visits must not stand under the title of another.
    const drawn = (days ? data.days : day ? [day] : []).map(({ date }) => date);
    const title = titleOf(span, drawn.length ? [drawn[0], drawn.at(-1)] : [first, last], home);
    return html`${section("period", title, controls, content)}
    ${when(day, () => this.#lists(day))}`;
  }

  #lists(day) {
    const { _config: config } = this;
    const home = this.#home;
    const { words } = home.format;
    const calls = day.calls.map((call) => callRow(call, home, day.date));
    const visits = [...day.visits, ...day.rejected].map((visit) => visitRow(visit, home, day.date));
    const callers = day.callers.map((caller) => callerRow(caller, home, day.openings));
    const absences = day.outings.map((absence) => renderAbsence(absence, home, day.date));
    const moment = Math.min(day.start + 12 * HOUR, home.now);
    const add = button(words.add_a_visit, () => home.open({ moment, openings: day.openings }));
    return html`${when(config.show_planned && calls.length, () =>
      this.#list("calls", words.planned_visits, calls, config.visits),
    )}
    ${when(config.show_visits, () =>
      this.#list("visits", words.visits, visits, config.visits, {
        controls: when(home.mayCorrect, () => add),
        remark: when(!day.visits.length, () => noVisits(day, home.format)),
      }),
    )}
    ${when(config.show_visits && absences.length, () =>
      this.#list("outings", words.outings, absences, config.visits),
    )}
    ${when(config.show_visits && callers.length, () =>
      this.#list("callers", words.callers, callers, config.visits),
    )}`;
  }

  #list(name, title, rows, limit = Infinity, { controls, remark } = {}) {
    const folded = rows.length > limit && !this._unfolded.includes(name);
    const unfold = () => (this._unfolded = [...this._unfolded, name]);
    const more = `${this._format.words.show_more} (${rows.length - limit})`;
    return section(
      name,
      title,
      controls,
      html`${remark}
        <ul class="rows">
          ${folded ? rows.slice(0, limit) : rows}
        </ul>
        ${when(folded, () => html`<div class="beneath">${button(more, unfold)}</div>`)}`,
    );
  }
}

customElements.define(CARD, Card);
