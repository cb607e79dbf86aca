// The week and the month.
import { OUTCOME_ICONS, outcomeSymbol, verdict } from "./calls.js";
import { addDays } from "./format.js";
import { icon, joined, legend, when } from "./parts.js";
import { html, styleMap } from "./vendor/lit.js";

const companySymbol = html`<span class="symbol company">${icon("account-multiple")}</span>`;

const callTime = (call, format) =>
  call.days ? format.words.all_day : format.time(call.planned_start);

const callLabel = (call, format) =>
  joined(callTime(call, format), call.summary, verdict(call, format));

const visitLabel = (visit, format) =>
  joined(format.words.other_company, format.span(visit.start, visit.end), visit.name);

/** `goTo` shows a date's day. */
export function week(period, home, goTo) {
  const { format, now, open } = home;
  const chip = (symbol, text, label, subject) =>
    html`<button class="chip" title=${label} aria-label=${label} @click=${() => open(subject)}>
      ${symbol}${text}
    </button>`;
  const callChip = (call) =>
    chip(outcomeSymbol(call.outcome), callTime(call, format), callLabel(call, format), {
      call_id: call.call_id,
    });
  const visitTime = ({ start, end }, date) => {
    if (format.dateOf(start) === date) return format.time(start);
    if (format.dateOf(end ?? now) !== date) return format.words.all_day;
    return format.say("until", { time: end ? format.time(end) : format.words.now });
  };
  const visitChip = (visit, date) =>
    chip(
      companySymbol,
      html`<span class="brief">${joined(visitTime(visit, date), visit.name)}</span>`,
      visitLabel(visit, format),
      { visit_id: visit.visit_id },
    );
  const line = (day) =>
    html`<li class=${day.incomplete ? "gap" : ""}>
      <button class="date" aria-disabled=${day.future} @click=${() => day.future || goTo(day.date)}>
        ${format.longDate(day.date, now)}
      </button>
      <div class="chips">
        ${day.calls.map(callChip)}${day.visits.map((visit) => visitChip(visit, day.date))}
      </div>
    </li>`;
  return html`<ul class="week-days">
      ${period.days.map(line)}
    </ul>
    ${summary(period, format)}`;
}

export function month(period, { format, now }, goTo) {
  const [{ date: first }] = period.days;
  const weekdays = [0, 1, 2, 3, 4, 5, 6].map((days) => addDays(format.weekOf(first), days));
  const cell = (day) => {
    const label = [
      format.longDate(day.date, now),
      ...day.calls.map((call) => callLabel(call, format)),
      ...day.visits.map((visit) => visitLabel(visit, format)),
      ...(day.incomplete ? [format.words.data_missing] : []),
    ].join("; ");
    return html`<button
      class=${day.incomplete ? "cell gap" : "cell"}
      style=${styleMap({ gridColumnStart: day.date === first ? weekdays.indexOf(first) + 1 : null })}
      title=${label}
      aria-label=${label}
      aria-disabled=${day.future}
      @click=${() => day.future || goTo(day.date)}
    >
      <b>${Number(day.date.slice(8))}</b>
      ${day.calls.map((call) => outcomeSymbol(call.outcome))}
      ${when(day.visits.length, () => companySymbol)}
    </button>`;
  };
  return html`<div class="month-days">
      ${weekdays.map((date) => html`<span class="secondary">${format.weekday(date)}</span>`)}
      ${period.days.map(cell)}
    </div>
    ${summary(period, format)}`;
}

/** The counts, which also explain the symbols. */
function summary({ days, outcomes, by_hand: byHand, other_visits: others }, { words }) {
  const count = (symbol, label, number) =>
    when(number, () => html`<li>${symbol}${label}: <b>${number}</b></li>`);
  return html`<ul class="counts">
      ${Object.keys(OUTCOME_ICONS).map((outcome) =>
        count(outcomeSymbol(outcome), words[`outcome_${outcome}`], outcomes[outcome]),
      )}
      ${count(null, words.of_these_by_hand, byHand)}
      ${count(companySymbol, words.other_company, others)}
    </ul>
    ${legend(days.some((day) => day.incomplete) && ["gap", words.data_missing])}`;
}
