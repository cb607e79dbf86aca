import { capitalised } from "./format.js";
import { button, facts, icon, joined, note, row, when } from "./parts.js";
import { html } from "./vendor/lit.js";

const ICONS = { detected: "account-multiple", confirmed: "account-check", added: "account-edit" };

function certainty({ source, confidence, rejected, withdrawn, undone, entered }, format) {
  if (undone) return format.words.addition_undone;
  if (withdrawn) return format.words.withdrawn;
  if (rejected) return format.words.rejected;
  if (entered && source === "confirmed") return format.words.times_by_hand;
  if (source !== "detected") return format.words[source];
  if (confidence === null) return null;
  // The sensors never make it certain.
  const percent = format.number(Math.min(confidence, 0.99), { style: "percent" });
  return format.say("likely", { percent });
}

const traits = (visit, format) =>
  joined(
    format.elapsed(visit.start, visit.end ?? visit.start + visit.duration),
    visit.provisional && format.words.provisional_end,
    certainty(visit, format),
    visit.planned && format.words.planned,
    visit.overnight && format.words.overnight,
    visit.visitors_at_least > 1 && format.words.several,
  );

/** Its day is named unless it is `date`. */
export const visitRow = (visit, { format, now, open }, date) =>
  row({
    symbol: html`<span class="symbol ${visit.rejected ? "quiet" : "company"}">
      ${icon(visit.rejected ? "account-cancel-outline" : ICONS[visit.source])}
    </span>`,
    title: joined(format.datedSpan(visit.start, visit.end, now, date), visit.name),
    details: [traits(visit, format), visit.note],
    open: () => open({ visit_id: visit.visit_id }),
  });

/** An empty list must not read as "nobody came" where nobody was looking. */
export function noVisits({ start, through, unwatched, incomplete }, { words }) {
  const missing = unwatched.reduce((sum, [from, to]) => sum + to - from, 0);
  if (missing >= through - start) return note(words.day_unwatched);
  return note(incomplete ? words.no_visits_with_gaps : words.no_visits);
}

/** `edit` opens the form for its times, name and note. */
export function visitDetails(visit, home, edit) {
  const { format, act, mayCorrect } = home;
  const { words } = format;
  const action = (label, name, kind) =>
    button(label, () => act(name, { visit_id: visit.visit_id }), kind);
  const reasons = visit.reasons.map((text) => html`<li>${capitalised(text)}</li>`);
  const answers = visit.rejected
    ? action(words.restore, "restore_visit", "filled")
    : [
        when(visit.source === "detected", () => action(words.confirm, "confirm_visit", "filled")),
        action(words.reject, "reject_visit", "outlined"),
        button(words.edit, edit, "outlined"),
      ];
  return html`<p>${traits(visit, format)}</p>
    ${facts(
      [visit.named_by_hand ? words.name : words.recognised_as, visit.name],
      [words.note, visit.note],
      [
        words.evidence,
        reasons.length &&
          html`<ul class="reasons">
            ${reasons}
          </ul>`,
      ],
    )}
    ${when(mayCorrect, () => html`<div class="answers">${answers}</div>`)}`;
}
