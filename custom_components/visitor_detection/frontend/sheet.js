import { correct } from "./actions.js";
import { callDetails, callRow } from "./calls.js";
import { discardDraft, getDraft, saveDraft } from "./drafts.js";
import { history } from "./history.js";
import { iconButton, note, when } from "./parts.js";
import "./report-form.js";
import { COMMON, FORMS, SHEET } from "./styles.js";
import { Subscription } from "./subscription.js";
import { LitElement, html } from "./vendor/lit.js";
import { proposedVisit } from "./visit-form.js";
import { visitDetails } from "./visits.js";

/** The second half of a double click would land on whatever has taken the button's place. */
const SINGLE_CLICKS = {
  capture: true,
  handleEvent(click) {
    if (click.detail < 2 || !click.composedPath().some((each) => each.localName === "button"))
      return;
    click.preventDefault();
    click.stopPropagation();
  },
};

/**
 * The dialog over the card. Its `subject` has a `visit_id`, a `call_id`, a `moment` on the
 * timeline (with any `end`), or `report`. It fires `close`.
 */
class Sheet extends LitElement {
  static properties = { home: {}, subject: {}, editing: {}, failure: {}, acting: {} };
  static styles = [COMMON, FORMS, SHEET];
  #details = new Subscription(this);
  #home;
  /** The last details and the proposed times, which must not change under an open form. */
  #lastDetails;
  #proposal;

  get #dialog() {
    return this.renderRoot.querySelector("dialog");
  }

  get #draft() {
    return getDraft(this.home.deviceId, this.subject);
  }

  willUpdate(changed) {
    if (changed.has("home")) this.#home = { ...this.home, act: this.#act };
    if (changed.has("subject")) {
      this.failure = this.#details.data = this.#lastDetails = this.#proposal = null;
      this.editing = Boolean(this.#draft);
    }
    if (this.#details.data?.visit) this.#lastDetails = this.#details.data;
    const { visit_id, call_id } = this.subject;
    this.#details.follow(
      this.home,
      (visit_id || call_id) && { type: "details", visit_id, call_id },
    );
  }

  updated(changed) {
    if (!this.#dialog.open && this.isConnected) this.#dialog.showModal();
    if (changed.has("failure")) this.#dialog.querySelector("[role=alert]")?.scrollIntoView(false);
  }

  /** One at a time, so that a second tap on a slow connection does not make it twice. */
  #act = async (action, data) => {
    if (this.acting) return { error: "busy" };
    this.acting = true;
    const result = await correct(this.home, action, data);
    this.acting = false;
    this.failure = result.message;
    return result;
  };

  #form(visit, openings, done) {
    const { subject } = this;
    const { deviceId } = this.home;
    const finish = (event) => {
      discardDraft(deviceId, subject);
      done(event);
    };
    return html`<visitor-detection-visit-form
      .home=${this.#home}
      .visit=${visit}
      .openings=${openings}
      .initialChanges=${this.#draft?.changes}
      @edit=${({ detail: changes }) => saveDraft(deviceId, subject, changes)}
      @done=${finish}
    ></visitor-detection-visit-form>`;
  }

  #moment({ moment, end, label, openings }) {
    const { format, now, mayCorrect, open } = this.#home;
    this.#proposal ??= end ? { start: moment, end } : proposedVisit(moment, openings, now);
    const visit = this.#proposal;
    const done = ({ detail: id }) => (id ? open({ visit_id: id }) : this.#dialog.close());
    return [
      `${format.day(format.dateOf(moment), now)}, ${format.time(moment)}`,
      html`${when(label, () => html`<p>${label}</p>`)}
      ${
        mayCorrect
          ? html`<h3>${format.words.add_a_visit}</h3>
              ${this.#form(visit, openings, done)}`
          : when(!label, () => note(format.words.nothing_here))
      }`,
    ];
  }

  #visit({ visit, calls, openings, corrections }) {
    const home = this.#home;
    const { format, now } = home;
    const edit = (editing) => () => Object.assign(this, { editing, failure: null });
    return [
      format.datedSpan(visit.start, visit.end, now),
      this.editing
        ? this.#form(visit, openings, edit(false))
        : html`${visitDetails(visit, home, edit(true))}
            <ul class="rows">
              ${calls.map((call) => callRow(call, home, format.dateOf(visit.start)))}
            </ul>
            ${history(corrections, home)}`,
    ];
  }

  #call({ call, visits, openings, corrections }) {
    const home = this.#home;
    const end = !call.days && Math.min(call.planned_end, home.now);
    const add = () => home.open({ moment: call.planned_start, end, openings });
    const lacksVisit = !call.visit_id && call.outcome !== "cancelled";
    const mayAdd = home.mayCorrect && lacksVisit && call.planned_start < home.now;
    return [
      call.summary || home.format.words.planned,
      html`${callDetails(call, visits, home, mayAdd && add)} ${history(corrections, home, visits)}`,
    ];
  }

  #content() {
    const { subject } = this;
    const { words } = this.home.format;
    const { data, error } = this.#details;
    if (subject.moment) return this.#moment(subject);
    if (subject.report) {
      return [
        words.report,
        html`<visitor-detection-report-form .home=${this.home}></visitor-detection-report-form>`,
      ];
    }
    if (this.editing && this.#lastDetails) return this.#visit(this.#lastDetails);
    if (data?.visit) return this.#visit(data);
    if (data?.call) return this.#call(data);
    const cause = this.home.hass.connected ? error : "connection";
    const problem = cause && (words[`error_${cause}`] ?? words.error_connection);
    return [
      subject.visit_id ? words.visit : words.planned,
      note(problem ?? (data ? words.gone : words.loading)),
    ];
  }

  render() {
    const [title, content] = this.#content();
    const close = () => {
      discardDraft(this.home.deviceId, this.subject);
      this.#dialog.close();
    };
    // With unsaved input, only Close and Cancel discard it.
    const dismiss = () => this.#draft || this.#dialog.close();
    return html`<dialog
      aria-labelledby="title"
      @close=${() => this.dispatchEvent(new Event("close"))}
      @mousedown=${({ target, detail }) => target === this.#dialog && detail < 2 && dismiss()}
      @cancel=${(event) => this.#draft && event.preventDefault()}
      @click=${SINGLE_CLICKS}
    >
      <div class="sheet" aria-busy=${Boolean(this.acting)}>
        <header>
          <h2 id="title">${title}</h2>
          ${iconButton("close", this.home.format.words.close, close)}
        </header>
        ${content} ${when(this.failure, () => html`<p role="alert">${this.failure}</p>`)}
      </div>
    </dialog>`;
  }
}

customElements.define("visitor-detection-sheet", Sheet);
