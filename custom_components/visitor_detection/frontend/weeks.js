import { HOUR } from "./format.js";
import { legend, note, section, when } from "./parts.js";
import { html, styleMap } from "./vendor/lit.js";

/** Restarts and the like do not make a week incomplete. */
const isComplete = (week) => week.company !== null && week.missing_share < 0.01;

/** Hours of company per week. A week with gaps gives a lower bound, one without data no figure. */
export function weeks({ weeks: shown }, format) {
  const { words } = format;
  if (!shown.length) return section("weeks", words.company_per_week, null, note(words.no_weeks));
  const top = Math.max(HOUR, ...shown.map((week) => week.company));
  const hasPlanned = shown.some((week) => week.planned);
  return section(
    "weeks",
    words.company_per_week,
    null,
    html`<div class="columns">
        ${shown.map((week) => column(week, week === shown.at(-1), top, format))}
      </div>
      ${legend(
        hasPlanned && ["care", words.planned_care],
        hasPlanned && ["visit", words.other_company],
        !shown.every(isComplete) && ["gap", words.data_missing],
      )}`,
  );
}

function column(week, current, top, format) {
  const { words } = format;
  const date = format.shortDate(week.date);
  const hours = format.number(week.company / HOUR, { maximumFractionDigits: 1 });
  const time = format.duration(week.company);
  const [figure, amount] = isComplete(week)
    ? [hours, time]
    : week.company !== null
      ? [`≥${hours}`, format.say("at_least", { time })]
      : ["?", words.data_missing];
  const label = `${format.say("week_of", { date })}: ${amount}`;
  const part = (kind, seconds) => {
    const style = styleMap({ height: `${(80 * seconds) / top}%` });
    return when(seconds > 0, () => html`<i class=${kind} style=${style}></i>`);
  };
  return html`<div class="week" role="img" title=${label} aria-label=${label}>
    <div class=${isComplete(week) ? "stack" : "stack gap"}>
      <b>${figure}</b>${part("visit", week.company - week.planned)}${part("care", week.planned)}
    </div>
    <span>${current ? words.this_week : date}</span>
  </div>`;
}
