export const DOMAIN = "visitor_detection";
export const NAME = "Visitor detection";
export const CARD = "visitor-detection-card";

const ownEntities = (hass) =>
  Object.values(hass.entities).filter((entity) => entity.platform === DOMAIN);

export const deviceIds = (hass) => [...new Set(ownEntities(hass).map((each) => each.device_id))];

export const deviceName = ({ devices }, id) => devices[id]?.name_by_user || devices[id]?.name;

/** Users choose their entity ids, so an entity is known by its translation key. */
export const entityId = (hass, deviceId, key) =>
  ownEntities(hass).find((each) => each.device_id === deviceId && each.translation_key === key)
    ?.entity_id;
