import { button, joined, when } from "./parts.js";
import { html } from "./vendor/lit.js";

/**
 * Who changed what, newest first. Each change that still holds can be undone.
 * An answer about one of the `visits` says which.
 */
export function history(corrections, { format, now, act, mayCorrect }, visits = []) {
  const { words } = format;
  const stamp = ({ user, origin, time }) =>
    joined(user, words[`origin_${origin}`], format.moment(time, now));
  const line = (each) => {
    const about = each.call_id ? visits.find((visit) => visit.visit_id === each.visit_id) : each;
    const said = joined(
      words[`change_${each.kind}`] ?? words[`answer_${each.kind}`] ?? each.kind,
      about?.start &&
        (about.end || each.call_id || each.kind === "retime") &&
        format.span(about.start, about.end),
      each.name,
      each.note,
    );
    const undo = () => act("undo_correction", { correction_id: each.correction_id });
    return html`<li>
      <span class="about">
        ${each.undone ? html`<s>${said}</s>` : html`<span>${said}</span>`}
        <span class="secondary">${stamp(each)}</span>
        ${when(
          each.undone,
          () => html`<span class="secondary">${words.undone}: ${stamp(each.undone)}</span>`,
        )}
      </span>
      ${when(mayCorrect && !each.undone, () => button(words.undo, undo))}
    </li>`;
  };
  return when(
    corrections.length,
    () =>
      html`<h3>${words.changes}</h3>
        <ul class="changes">
          ${corrections.toReversed().map(line)}
        </ul>`,
  );
}
