import { DOMAIN, deviceIds } from "./homes.js";
import { LitElement, css, html, repeat } from "./vendor/lit.js";

const TITLE = `component.${DOMAIN}.entity.calendar.visits.name`;

/** The sidebar's page: a card for each home. */
class Panel extends LitElement {
  static properties = { hass: {}, narrow: {}, panel: {} };

  static styles = css`
    :host { display: block; min-height: 100vh; background: var(--primary-background-color); }
    header {
      display: flex; align-items: center; gap: 12px; box-sizing: border-box;
      height: var(--header-height); padding: 0 12px;
      border-bottom: 1px solid var(--divider-color);
      background: var(--app-header-background-color); color: var(--app-header-text-color);
    }
    h1 { margin: 0; font: inherit; font-size: var(--ha-font-size-xl); }
    main { display: grid; grid-template-columns: 100%; gap: 8px; max-width: 1000px; margin: auto; padding: 8px; }
  `;

  render() {
    const homes = deviceIds(this.hass);
    const card = (id) =>
      html`<visitor-detection-card .deviceId=${id} .hass=${this.hass}></visitor-detection-card>`;
    return html`<header>
        <ha-menu-button .hass=${this.hass} .narrow=${this.narrow}></ha-menu-button>
        <h1>${this.hass.localize(TITLE) || this.panel.title}</h1>
      </header>
      <main>${repeat(homes.length ? homes : [undefined], (id) => id, card)}</main>`;
  }
}

customElements.define("visitor-detection-panel", Panel);
