import { HOUR, MINUTE, iso } from "./format.js";
import { button, note, when } from "./parts.js";
import { COMMON, FORMS } from "./styles.js";
import { Subscription } from "./subscription.js";
import { LitElement, html } from "./vendor/lit.js";

const OFFERED_OPENINGS = 4;
const FURTHEST_OPENING = 1.5 * HOUR;
const USUAL_LENGTH = 30 * MINUTE;
const ROUND = 5 * MINUTE;
const LONGEST = { name: 100, note: 1000 };

/** A visit around a moment: from the door opening before it to the one after, if they are near. */
export function proposedVisit(moment, openings, now) {
  const near = (openings ?? []).filter((time) => Math.abs(time - moment) < FURTHEST_OPENING);
  const rounded = Math.floor(Math.min(moment, now - ROUND) / ROUND) * ROUND;
  const start = near.findLast((time) => time <= moment) ?? rounded;
  const end = near.find((time) => time > Math.max(moment, start + ROUND));
  return { start, end: end ?? Math.min(start + USUAL_LENGTH, now) };
}

/** Adds a visit, or changes one that has an id. It fires `done`, with the id if one was saved. */
class VisitForm extends LitElement {
  static properties = { home: {}, visit: {}, openings: {}, changes: {}, coversSeveral: {} };
  static styles = [COMMON, FORMS];

  constructor() {
    super();
    // Only what the user has touched, so that the rest may go on changing underneath.
    this.changes = {};
  }

  /** For each edge, the day that its field shows, from which the door openings are offered. */
  #days = { start: new Subscription(this), end: new Subscription(this) };

  willUpdate() {
    if (!this.hasUpdated) this.changes = this.initialChanges ?? {};
    for (const [edge, day] of Object.entries(this.#days)) {
      day.follow(this.home, { type: "day", date: this.#getDate(edge) });
    }
  }

  #getDate(edge) {
    return this.home.format.dateOf(this.#draft[edge] ?? this.home.now);
  }

  get #draft() {
    return { ...this.visit, ...this.changes };
  }

  #set(key, value) {
    // The proposed times of a new visit are part of its draft.
    const { visit_id, start, end } = this.visit;
    this.changes = { ...(!visit_id && { start, end }), ...this.changes, [key]: value };
    this.dispatchEvent(new CustomEvent("edit", { detail: this.changes }));
  }

  #done(id) {
    this.dispatchEvent(new CustomEvent("done", { detail: id }));
  }

  async #save(submit) {
    submit.preventDefault();
    const { visit_id, start, end, cover_several } = this.#draft;
    const { name, note } = this.changes;
    const retimed = !visit_id || start !== this.visit.start || end !== this.visit.end;
    if (!retimed && name === undefined && note === undefined) return this.#done(visit_id);
    const times = retimed && { start: iso(start), end: end ? iso(end) : undefined, cover_several };
    const action = retimed ? "add_visit" : "name_visit";
    const { response, error } = await this.home.act(action, { visit_id, name, note, ...times });
    if (error === "covers_several") this.coversSeveral = true;
    if (!error) this.#done(response?.visit_id ?? visit_id);
  }

  #time(edge) {
    const { format } = this.home;
    const chosen = this.#draft[edge];
    const around = chosen ?? this.home.now;
    const offered = (this.#days[edge].data?.openings ?? this.openings ?? [])
      .filter((time) => format.dateOf(time) === this.#getDate(edge))
      .toSorted((a, b) => Math.abs(a - around) - Math.abs(b - around))
      .filter((time, index, all) =>
        all.slice(0, index).every((other) => format.wallTime(other) !== format.wallTime(time)),
      )
      .slice(0, OFFERED_OPENINGS)
      .sort((a, b) => a - b);
    const typed = ({ target: { value, validity } }) =>
      validity.valid && this.#set(edge, format.fromWallTime(value));
    const chip = (time) =>
      html`<button
        type="button"
        class="chip"
        aria-pressed=${Math.abs(time - chosen) < 1}
        @click=${() => this.#set(edge, time)}
      >
        ${format.time(time)}
      </button>`;
    return html`<label>
        ${format.words[`form_${edge}`]}
        <input
          type="datetime-local"
          min="2000-01-01T00:00"
          max="2999-12-31T23:59"
          ?required=${edge === "start" || this.visit.end !== null}
          .value=${chosen ? format.wallTime(chosen) : ""}
          @change=${typed}
        />
      </label>
      ${when(
        offered.length,
        () =>
          html`<div class="chips" role="group" aria-label=${format.words[`form_${edge}`]}>
            <span class="secondary">${format.words.door_openings}</span>${offered.map(chip)}
          </div>`,
      )}`;
  }

  #name() {
    // A device's name is only a hint here: a letter typed after it would make it the user's.
    const hint = !this.visit.named_by_hand && this.visit.name;
    return html`<label>
      ${this.home.format.words.name}
      <input
        maxlength=${LONGEST.name}
        placeholder=${hint || ""}
        .value=${(hint ? this.changes : this.#draft).name ?? ""}
        @input=${({ target }) => this.#set("name", target.value)}
      />
    </label>`;
  }

  #note() {
    return html`<label>
      ${this.home.format.words.note}
      <textarea
        rows="3"
        maxlength=${LONGEST.note}
        .value=${this.#draft.note ?? ""}
        @input=${({ target }) => this.#set("note", target.value)}
      ></textarea>
    </label>`;
  }

  render() {
    const { format } = this.home;
    const { words } = format;
    const cover = ({ target }) => this.#set("cover_several", target.checked);
    return html`<form @submit=${this.#save}>
      ${this.#time("start")} ${this.#time("end")}
      ${note(format.say("times_in_zone", { zone: format.timeZone.replaceAll("_", " ") }))}
      ${this.#name()} ${this.#note()}
      ${when(
        this.coversSeveral,
        () =>
          html`<label class="tick">
            <input type="checkbox" @change=${cover} />${words.cover_several}
          </label>`,
      )}
      <div class="answers">
        <button class="filled">${words.save}</button>
        ${button(words.cancel, () => this.#done(), "outlined")}
      </div>
    </form>`;
  }
}

customElements.define("visitor-detection-visit-form", VisitForm);
