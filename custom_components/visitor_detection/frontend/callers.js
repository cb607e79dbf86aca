import { doorWords, icon, row } from "./parts.js";
import { html } from "./vendor/lit.js";

/** Someone who rang and did not come in. If they did after all, a tap adds their visit. */
export function callerRow({ time, answered }, { format, open }, openings) {
  const label = doorWords(answered, format.words);
  return row({
    symbol: html`<span class="symbol quiet">${icon("doorbell")}</span>`,
    title: format.time(time),
    details: [label],
    open: () => open({ moment: time, label, openings }),
  });
}
