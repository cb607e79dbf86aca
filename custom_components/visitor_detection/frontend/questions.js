import { button, joined, note, section, when } from "./parts.js";
import { html } from "./vendor/lit.js";

const ANSWERS = ["yes", "no", "dont_know"];

/**
 * Renders the first open question and the latest answer, which can be undone.
 * `runAction(action, data)` calls an action of the integration.
 */
export function renderQuestions({ questions, last_answer: lastAnswer }, home, runAction) {
  const { words } = home.format;
  const [question] = questions;
  const remaining = home.format.say("questions_open", { count: questions.length });
  return section(
    "learning",
    words.question_title,
    when(questions.length > 1, () => html`<span class="secondary">${remaining}</span>`),
    html`${when(question, () => renderQuestion(question, home, runAction))}
    ${when(lastAnswer, () => renderAnswer(lastAnswer, home, runAction))}`,
  );
}

function renderQuestion({ question_id: questionId, start, end }, { format, now }, runAction) {
  const { words } = format;
  const text = format.say("question", { start: format.time(start), end: format.moment(end, start) });
  const renderChoice = (answer) =>
    button(
      words[`answer_${answer}`],
      // The second click of a double click would answer the next question.
      ({ detail: clickCount }) =>
        clickCount < 2 && runAction("answer_question", { question_id: questionId, answer }),
      "outlined",
    );
  return html`<p class="secondary">${format.day(format.dateOf(start), now)}</p>
    <p><b>${text}</b></p>
    <div class="chips" role="group" aria-label=${text}>${ANSWERS.map(renderChoice)}</div>
    ${note(words.question_purpose)}`;
}

function renderAnswer({ start, end, answer, correction_id: id }, { format, now }, runAction) {
  const { words } = format;
  return html`<div class="answered">
    <span class="about secondary">
      ${joined(format.datedSpan(start, end, now), words[`answer_${answer}`])}
    </span>
    ${button(words.undo, () => runAction("undo_correction", { correction_id: id }))}
  </div>`;
}
