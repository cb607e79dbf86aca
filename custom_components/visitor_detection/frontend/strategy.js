import { CARD, deviceIds, deviceName, entityId } from "./homes.js";
import { loadWords } from "./words.js";

const TILES = [
  "status",
  "sensor_quality",
  "visits_today",
  "company_week",
  "care_week",
  "days_since_visit",
  "pause",
];

function view(hass, deviceId) {
  // At half the width, a phone cuts the tiles' names short.
  const wide = { grid_options: { columns: "full" } };
  const card = { type: `custom:${CARD}`, device_id: deviceId, ...wide };
  const tiles = TILES.map((key) => entityId(hass, deviceId, key))
    .filter((entity) => entity in hass.states)
    .map((entity) => ({ type: "tile", entity, name: { type: "entity" }, ...wide }));
  return {
    type: "sections",
    title: deviceName(hass, deviceId),
    path: deviceId,
    max_columns: 3,
    sections: [
      { type: "grid", column_span: 2, cards: [card] },
      { type: "grid", cards: tiles },
    ],
  };
}

/** A dashboard with a view for each home. */
class Strategy extends HTMLElement {
  static noEditor = true;

  static async getCreateSuggestions(hass) {
    const words = await loadWords(hass.connection, hass.locale.language);
    return { title: words.dashboard_title, icon: "mdi:home-account" };
  }

  static async generate(_config, hass) {
    const homes = deviceIds(hass);
    // Without a home, the card says how to add one.
    return { views: (homes.length ? homes : [undefined]).map((id) => view(hass, id)) };
  }
}

customElements.define("ll-strategy-dashboard-visitor-detection", Strategy);
