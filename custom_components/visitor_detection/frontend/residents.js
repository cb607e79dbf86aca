import { icon, joined, when } from "./parts.js";
import { html } from "./vendor/lit.js";

/** Renders the number of residents, if there are several, and where each one's phone is. */
export function renderResidents({ resident_count: count, phones }, format) {
  const text = joined(
    count > 1 && format.say("residents", { count }),
    ...phones.map(({ name, location }) => format.say(`phone_${location}`, { name })),
  );
  return when(text, () => html`<p class="note residents">${text}</p>`);
}

/** Renders one absence as a list item. Its day is named unless it starts on `date`. */
export function renderAbsence([start, end], { format, now }, date) {
  return html`<li class="row">
    <span class="symbol quiet">${icon("home-export-outline")}</span>
    <span class="about">
      <span>${format.datedSpan(start, end, now, date)}</span>
      <span class="secondary">${format.elapsed(start, end ?? now)}</span>
    </span>
  </li>`;
}
