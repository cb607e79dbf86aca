import { MINUTE } from "./format.js";
import { button, doorWords, facts, icon, joined, note, row, when } from "./parts.js";
import { html } from "./vendor/lit.js";
import { visitRow } from "./visits.js";

export const OUTCOME_ICONS = {
  seen: "check-circle",
  late: "clock-alert",
  short: "timer-sand",
  not_seen: "close-circle",
  unsure: "help-circle",
  no_data: "minus-circle-outline",
  cancelled: "cancel",
  pending: "circle-outline",
};
const ANSWERS = ["came", "did_not_come", "dont_know", "cancelled"];

export const outcomeSymbol = (outcome) =>
  html`<span class="symbol ${outcome}">${icon(OUTCOME_ICONS[outcome])}</span>`;

/** What a user entered is never put as something that the sensors saw. */
export function verdict({ outcome, by_hand: byHand, answer, offered }, { words }) {
  const seen = words[`outcome_${outcome}`];
  if (!byHand) return offered ? joined(seen, words.offered) : seen;
  if (answer === "did_not_come") return joined(words.answer_did_not_come, words.by_hand);
  return joined(outcome === "seen" ? words.answer_came : seen, words.by_hand);
}

/** An all-day plan reads as days, which are the home's. Its day is named unless it is `date`. */
export function plannedTime(call, { format, now }, date) {
  if (!call.days) return format.datedSpan(call.planned_start, call.planned_end, now, date);
  const [first, last] = call.days;
  if (first !== last) return format.range(first, last);
  return first === date
    ? format.words.all_day
    : `${format.day(first, now)}, ${format.words.all_day}`;
}

const stay = ({ start, end, minutes, stayed_on: stayedOn, entered, by_hand: byHand }, format) =>
  start &&
  joined(
    format.span(start, end),
    end && format.duration(minutes * MINUTE),
    stayedOn && format.words.stayed_on,
    entered && !byHand && format.words.by_hand,
  );

/** The sensors never make it certain, either way. */
const formatProbability = (probability, format) =>
  probability !== null &&
  format.number(Math.min(Math.max(probability, 0.01), 0.99), { style: "percent" });

export const callRow = (call, home, date) =>
  row({
    symbol: outcomeSymbol(call.outcome),
    title: joined(plannedTime(call, home, date), call.summary),
    details: [joined(verdict(call, home.format), stay(call, home.format)), call.doubt, call.note],
    open: () => home.open({ call_id: call.call_id }),
  });

/** `visits` are those near the call, any of which may have been it. `add` adds another. */
export function callDetails(call, visits, home, add) {
  const { format, mayCorrect } = home;
  const { words } = format;
  const judged = !["pending", "cancelled"].includes(call.outcome);
  return html`<p class="verdict">${outcomeSymbol(call.outcome)}${verdict(call, format)}</p>
    ${when(call.explanation, () => html`<p>${call.explanation}</p>`)}
    ${when(call.outcome === "not_seen" && !call.by_hand, () => note(words.no_proof))}
    ${facts(
      [words.planned, plannedTime(call, home)],
      [words.visit, stay(call, format)],
      [words.arrived_late, call.outcome === "late" && format.duration(call.minutes_late * MINUTE)],
      [words.door, judged && doorWords(call.door_opened, words)],
      [words.probability, !call.by_hand && formatProbability(call.probability, format)],
      [words.first_announced, words[`outcome_${call.first_outcome}`]],
      [words.note, call.note],
    )}
    ${when(mayCorrect, () => answerForm(call, home))}
    ${when(add, () => html`<div>${button(words.add_its_visit, add, "outlined")}</div>`)}
    ${when(
      visits.length,
      () =>
        html`<h3>${words.visits_near}</h3>
          ${visits.map((visit) => candidate(call, visit, home))}`,
    )}`;
}

function answerForm(call, { format: { words }, act }) {
  async function submit(event) {
    event.preventDefault();
    const { target: form, submitter } = event;
    const note = form.elements.note.value.trim() || undefined;
    const { error } = await act("answer_call", {
      call_id: call.call_id,
      answer: submitter.value,
      note,
    });
    if (!error) form.reset();
  }
  const choice = (answer) =>
    html`<button class="outlined" value=${answer} aria-pressed=${call.answer === answer}>
      ${words[`answer_${answer}`]}
    </button>`;
  const answers = call.due ? ANSWERS : ["cancelled"];
  // Enter in the note would give the first answer.
  const keydown = (event) => event.key === "Enter" && event.preventDefault();
  return html`<form @submit=${submit}>
    <h3>${words.what_happened}</h3>
    <label
      >${words.note_for_answer}<input name="note" maxlength="1000" @keydown=${keydown}
    /></label>
    <div class="answers">${answers.map(choice)}</div>
  </form>`;
}

function candidate(call, visit, home) {
  const answer = visit.visit_id === call.visit_id ? "not_this_visit" : "this_visit";
  const answers = call.offered && answer !== "this_visit" ? ["this_visit", answer] : [answer];
  const choice = (each) =>
    button(home.format.words[`answer_${each}`], () =>
      home.act("answer_call", { call_id: call.call_id, answer: each, visit_id: visit.visit_id }),
    );
  return html`<ul class="rows">
      ${visitRow(visit, home, home.format.dateOf(call.planned_start))}
    </ul>
    ${when(home.mayCorrect, () => html`<div class="beneath">${answers.map(choice)}</div>`)}`;
}
