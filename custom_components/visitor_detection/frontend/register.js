// This module can run before the frontend has replaced `customElements` and `HTMLElement` with its
// own, and an element defined by then is lost. Both are in place once the root element is defined.
await customElements.whenDefined("home-assistant");

const [{ CARD, DOMAIN, NAME }, words] = await Promise.all([
  import("./homes.js"),
  import("./words.js"),
  import("./card.js"),
  import("./panel.js"),
  import("./strategy.js"),
]);

const documentationURL =
  "https://github.com/visitor-detection/visitor-detection/blob/main/docs/card.md";

(window.customCards ??= []).push({
  type: CARD,
  name: NAME,
  get description() {
    return words.pageWords.description;
  },
  preview: true,
  documentationURL,
  getEntitySuggestion(hass, entityId) {
    const entity = hass.entities[entityId];
    return entity?.platform === DOMAIN
      ? { config: { type: `custom:${CARD}`, device_id: entity.device_id } }
      : null;
  },
});

(window.customStrategies ??= []).push({
  type: "visitor-detection",
  strategyType: "dashboard",
  name: NAME,
  get description() {
    return words.pageWords.description;
  },
  documentationURL,
});

// The pickers can open before any card has loaded its words. Without them they only lack a line.
window.hassConnection
  ?.then(({ conn }) => words.loadWords(conn, document.documentElement.lang || "en"))
  .catch(() => {});
