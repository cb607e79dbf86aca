import { addDays, addMonths } from "./format.js";
import { DOMAIN } from "./homes.js";
import { note, when } from "./parts.js";
import { COMMON, FORMS } from "./styles.js";
import { LitElement, html, nothing } from "./vendor/lit.js";

/** Seconds for which a link works. It is renewed each minute while the form is open. */
const LINK_LIFE = 180;

/** Chooses a period, and links to its report. Phones block a window that is opened after a wait. */
class ReportForm extends LitElement {
  static properties = { home: {}, dates: {}, links: {}, error: {} };
  static styles = [COMMON, FORMS];
  #signing;

  #month(back) {
    const first = addMonths(this.home.format.dateOf(this.home.now), -back);
    return [first, addDays(addMonths(first, 1), -1)];
  }

  willUpdate(changed) {
    this.dates ??= this.#month(1);
    if (changed.has("dates")) this.links = null;
    if (changed.has("dates") || changed.has("home")) this.#sign();
  }

  async #sign() {
    const { hass, deviceId, format } = this.home;
    const [first, last] = this.dates;
    const signing = (this.#signing = Symbol());
    this.error = !(first && first <= last) && format.words["exceptions.end_before_start.message"];
    if (this.error) return;
    const query = new URLSearchParams({
      start: first,
      end: addDays(last, 1),
      language: format.language,
    });
    const sign = async (kind) => {
      const path = `/api/${DOMAIN}/report/${deviceId}.${kind}?${query}`;
      const signed = await hass.callWS({ type: "auth/sign_path", path, expires: LINK_LIFE });
      return hass.hassUrl(signed.path);
    };
    const links = await Promise.all(["html", "csv"].map(sign)).catch(() => null);
    if (signing !== this.#signing) return;
    this.links = links;
    this.error = !links && format.words.error_connection;
  }

  render() {
    const { format } = this.home;
    const { words } = format;
    const [page, csv] = this.links ?? [nothing, nothing];
    const date = (label, index) =>
      html`<label>
        ${label}
        <input
          type="date"
          max="9998-12-31"
          .value=${this.dates[index]}
          @change=${({ target }) => (this.dates = this.dates.with(index, target.value))}
        />
      </label>`;
    const chip = (dates) =>
      html`<button
        class="chip"
        aria-pressed=${`${dates}` === `${this.dates}`}
        @click=${() => (this.dates = dates)}
      >
        ${format.month(dates[0])}
      </button>`;
    return html`${note(words.report_about)}
      <div class="chips">${[2, 1, 0].map((back) => chip(this.#month(back)))}</div>
      ${date(words.first_day, 0)} ${date(words.last_day, 1)}
      ${when(this.error, () => html`<p role="alert">${this.error}</p>`)}
      <div class="answers">
        <a class="filled" href=${page} target="_blank" rel="noreferrer">${words.report_page}</a>
        <a class="outlined" href=${csv} download>${words.report_csv}</a>
      </div>`;
  }
}

customElements.define("visitor-detection-report-form", ReportForm);
