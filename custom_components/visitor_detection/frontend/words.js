import { DOMAIN } from "./homes.js";

const CATEGORIES = ["common", "entity", "exceptions", "selector", "services"];
const OWN = "common.card_";
const PREFIX = `component.${DOMAIN}.`;

const ANSWER = "selector.answer.options";
const QUESTION = "selector.question_answer.options";
const OUTCOME = "entity.event.planned_visit.state_attributes.event_type.state";
const VISIT = "entity.sensor.last_visit.state_attributes";

/** Short names for the texts that the card shares with the rest of the integration. */
const SHARED = {
  visit: "entity.event.visit.name",
  visits: "entity.calendar.visits.name",
  no_data: "entity.sensor.status.state.no_data",
  planned_care: "entity.sensor.company_week.state_attributes.planned.name",
  other_company: "entity.sensor.company_week.state_attributes.other.name",
  cover_several: "services.add_visit.fields.cover_several.name",
  form_start: `${VISIT}.start.name`,
  form_end: `${VISIT}.end.name`,
  name: `${VISIT}.name.name`,
  note: `${VISIT}.note.name`,
  evidence: `${VISIT}.reasons.name`,
  overnight: `${VISIT}.overnight.name`,
  confirmed: `${VISIT}.source.state.confirmed`,
  answer_came: `${ANSWER}.came`,
  answer_did_not_come: `${ANSWER}.did_not_come`,
  answer_cancelled: `${ANSWER}.cancelled`,
  answer_dont_know: `${ANSWER}.dont_know`,
  answer_yes: `${QUESTION}.yes`,
  answer_no: `${QUESTION}.no`,
  answer_this_visit: `${ANSWER}.this_visit`,
  outcome_seen: `${OUTCOME}.seen`,
  outcome_late: `${OUTCOME}.late`,
  outcome_short: `${OUTCOME}.short`,
  outcome_not_seen: `${OUTCOME}.not_seen`,
  outcome_unsure: `${OUTCOME}.unsure`,
  outcome_no_data: `${OUTCOME}.no_data`,
  outcome_cancelled: `${OUTCOME}.cancelled`,
};

const loading = new Map();

/** The words loaded last, for the pickers, which can neither wait nor say for whom they ask. */
export let pageWords = {};

/**
 * The integration's translations. The card's own go by their short names, the others by path.
 * Home Assistant fills in English where a language has none.
 */
export async function loadWords(connection, language) {
  if (!loading.has(language)) loading.set(language, fetchWords(connection, language));
  try {
    return (pageWords = await loading.get(language));
  } catch (error) {
    loading.delete(language);
    throw error;
  }
}

async function fetchWords(connection, language) {
  const answers = await Promise.all(
    CATEGORIES.map((category) =>
      connection.sendMessagePromise({
        type: "frontend/get_translations",
        integration: DOMAIN,
        language,
        category,
      }),
    ),
  );
  const texts = answers.flatMap(({ resources }) => Object.entries(resources));
  const words = Object.fromEntries(
    texts.map(([path, text]) => [path.slice(PREFIX.length).replace(OWN, ""), text]),
  );
  for (const [name, path] of Object.entries(SHARED)) words[name] = words[path];
  return words;
}
