"""The French messages of the catalogue."""

MESSAGES = {
    "weekdays": "lun. mar. mer. jeu. ven. sam. dim.",
    "months": "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
    "date": "{weekday} {day} {month}",
    "full_date": "{day} {month} {year}",
    "hours_minutes": "{hours} h {minutes:02} min",
    "separator": ";",
    "decimal_mark": ",",
    "yes": "oui",
    "no": "non",
    "untitled": "Visite prévue",
    "all_day": "toute la journée",
    "outcome_seen": "Détectée",
    "outcome_late": "En retard",
    "outcome_short": "Courte",
    "outcome_not_seen": "Non détectée",
    "outcome_unsure": "Incertaine",
    "outcome_no_data": "Aucune donnée",
    "outcome_cancelled": "Annulée",
    "outcome_pending": "En attente",
    "saw": "Les capteurs ont vu une visite de {minutes} min, de {start} à {end}.",
    "saw_door": (
        "La porte s'est ouverte à {start} et à {end}, et les mouvements entre les deux suggèrent "
        "une visite de {minutes} min."
    ),
    "by_door": "Cela repose surtout sur la porte.",
    "door_stay": "La porte s'est ouverte à {start} et à {end}, à {minutes} min d'intervalle.",
    "estimated": "Les heures sont estimées : la porte n'a pas donné les deux.",
    "saw_begin": "Les capteurs ont vu une visite commencer à {start}.",
    "entered": "Saisi à la main : une visite de {minutes} min, de {start} à {end}.",
    "entered_begin": "Saisi à la main : une visite commencée à {start}.",
    "so_far": "À {time}, elle durait depuis {minutes} min.",
    "door_between": "La porte s'est aussi ouverte à {times} ; elle a pu être plus courte.",
    "after_call": "La suite d'une visite commencée comme visite prévue.",
    "recognised": "Reconnu comme {name} par un téléphone, un badge ou une serrure.",
    "stayed_on": (
        "Elle s'est prolongée au-delà du temps prévu ; {minutes} min comptent pour cette visite "
        "prévue."
    ),
    "late": "Elle a commencé avec {minutes} min de retard.",
    "short": "Il était prévu {minutes} min.",
    "short_all_day": "C'est plus court que prévu.",
    "offered": "C'était peut-être cette visite prévue, ou quelqu'un d'autre.",
    "not_seen": (
        "Les capteurs n'ont détecté aucune visite et ne peuvent pas dire si la porte s'est "
        "ouverte. Ils peuvent manquer une visite calme."
    ),
    "not_seen_door_opened": (
        "La porte s'est ouverte, mais les capteurs n'ont détecté aucune visite. Ils peuvent "
        "manquer une visite calme."
    ),
    "not_seen_door_shut": (
        "Les capteurs n'ont détecté ni visite ni ouverture de la porte. Ils peuvent manquer une "
        "visite calme."
    ),
    "no_data": "Il y a trop peu de données pour savoir si quelqu'un est venu.",
    "overruled": "Corrigé à la main : ce que les capteurs ont vu n'était pas cette visite prévue.",
    "unsure": "Les capteurs ne peuvent pas dire si quelqu'un est venu.",
    "weak_evidence": "Il y avait des signes de visite, mais trop peu.",
    "company_already_there": "Une autre visite était en cours.",
    "somebody_else": "La visite à cette heure porte un nom inhabituel pour ces visites prévues.",
    "length_unknown": (
        "Elle a semblé courte, mais a pu durer plus que ne le montrent les mouvements."
    ),
    "door_not_watched": "Le capteur de porte ne fonctionnait peut-être pas.",
    "rooms_not_watched": "Les détecteurs de mouvement ne fonctionnaient peut-être pas tous.",
    "resident_out": "Le logement semblait vide.",
    "withdrawn": "Cette visite n'est plus au planning.",
    "pending": "Il est trop tôt pour le dire.",
    "overdue": "Les capteurs n'ont encore vu personne arriver.",
    "by_hand": "Saisi à la main : {answer}.",
    "by_user": "Saisi à la main ({user}) : {answer}.",
    "replaces": "Cela remplace la réponse « {answer} ».",
    "before": "Signalée auparavant comme « {outcome} ».",
    "first": "D'abord signalée comme « {outcome} ».",
    "did_came": "la personne est venue",
    "did_did_not_come": "la personne n'est pas venue",
    "did_cancelled": "la visite a été annulée",
    "did_this_visit": "cette visite était celle prévue",
    "did_not_this_visit": "une visite était celle de quelqu'un d'autre",
    "did_dont_know": "on ne sait pas si quelqu'un est venu",
    "did_confirm": "visite confirmée",
    "did_reject": "visite rejetée",
    "did_add": "visite ajoutée",
    "did_retime": "horaires modifiés",
    "did_name": "nom ou note",
    "did_someone_is_here": "visite signalée",
    "did_alone_now": "départ signalé",
    "did_alone": "personne n'était là",
    "undone": "retiré",
    "title": "Relevé des visites prévues",
    "period": "du {start} au {end}",
    "created": "Établi le {date}. Fuseau horaire : {zone}.",
    "calls": "Visites prévues",
    "no_calls": "Aucune visite n'était prévue sur cette période.",
    "time": "Temps",
    "planned_minutes": "Prévu au total",
    "compared_minutes": "Prévu pour les visites comparables",
    "seen_minutes": "Vu par les capteurs lors de ces visites",
    "by_door_minutes": "Dont surtout d'après la porte",
    "estimated_minutes": "Dont avec des heures estimées",
    "entered_minutes": "Saisi à la main pour ces visites",
    "untimed_minutes": "Prévu, déclaré effectué, sans horaires",
    "unsure_minutes": "Prévu, incertain",
    "no_data_minutes": "Prévu, pas de données",
    "not_missed": (
        "Les visites prévues incertaines ou sans données ne comptent jamais comme manquées."
    ),
    "marked": (
        "Résultats saisis à la main : {by_hand}. Visites tardives peut-être dues à quelqu'un "
        "d'autre : {offered}."
    ),
    "watched": "Les capteurs ont couvert {percent} % de cette période.",
    "gaps": "Périodes sans données",
    "short_gaps": "Les interruptions de moins d'une demi-heure ne sont pas listées.",
    "other_visits": "Autres visites",
    "other_visit": "Autre visite",
    "no_other_visits": "Aucune autre visite n'a été enregistrée.",
    "limits": "Ce que les capteurs peuvent montrer ou non",
    "limit_who": (
        "Les capteurs de mouvement et de porte peuvent indiquer qu'une deuxième personne était "
        "présente. Ils ne montrent ni qui c'était, ni ce qui a été fait. Une visite détectée "
        "signifie que quelqu'un est venu, pas que c'était l'aide à domicile."
    ),
    "limit_errors": (
        "Ils peuvent manquer une visite calme, ou prendre un habitant très actif pour une visite."
        " Les horaires peuvent s'écarter de plusieurs minutes, et bien plus s'ils sont estimés."
    ),
    "limit_proof": (
        "« Non détectée » est une raison de se renseigner, pas une preuve que personne n'est "
        "venu. Les saisies à la main sont signalées et ne viennent pas des capteurs."
    ),
    "column_date": "Date",
    "column_call": "Passage",
    "column_planned": "Prévu",
    "column_planned_start": "Début prévu",
    "column_planned_end": "Fin prévue",
    "column_planned_minutes": "Minutes prévues",
    "column_visit": "Visite",
    "column_start": "Début",
    "column_end": "Fin",
    "column_minutes": "Minutes",
    "column_min": "min",
    "column_outcome": "Résultat",
    "column_by_hand": "À la main",
    "column_door": "Porte ouverte",
    "column_notes": "Notes et modifications",
    "date_time": "{time} le {date}",
    "minutes": "{minutes} min",
    "probably_came": "Quelqu'un est probablement venu.",
    "probably_came_door": (
        "Quelqu'un est probablement venu : la porte s'est ouverte à {start} et à {end}."
    ),
    "nobody_home": "Il n'y avait personne au domicile à {time}.",
    "door_times": "La porte s'est ouverte à {times}.",
    "door_shut_since": "La porte ne s'est pas ouverte depuis {time}.",
    "door_last_opened": "La porte est restée fermée ; sa dernière ouverture remontait à {time}.",
    "no_visit": "Les capteurs n'ont détecté aucune visite. Ils peuvent manquer une visite calme.",
    "link_expired": "Ce lien a expiré. Rouvrez le relevé depuis la carte.",
    "reason_rooms_together": (
        "activité simultanée dans {room} et {other_room} pendant {count} minutes"
    ),
    "reason_rooms_together_unnamed": "activité simultanée à deux endroits pendant {count} minutes",
    "reason_more_movement": "{times} fois le mouvement habituel dans {room}",
    "reason_more_movement_unnamed": "{times} fois le mouvement habituel dans une pièce",
    "reason_more_activity": "{times} fois l'activité habituelle dans le logement",
    "reason_unlike_alone": "mouvements différents de ceux de la personne seule",
    "reason_resident_away": "mouvements pendant l'absence de la personne",
    "reason_door_at_start": "la porte s'est ouverte au début",
    "reason_door_at_both_ends": "la porte s'est ouverte au début et à la fin",
    "reason_high_shen": "entropie de Shannon plus élevée que d'habitude à cette heure",
    "reason_high_peren": "entropie de permutation plus élevée que d'habitude à cette heure",
    "reason_high_mpe": "entropie multi-échelle plus élevée que d'habitude à cette heure",
    "reason_high_mobility": "plus de changements de pièce que d'habitude à cette heure",
    "reason_more_room_changes": (
        "plus de changements de pièce que d'habitude ce jour-là à cette heure"
    ),
    "reason_like_diary": "activité semblable à celle des visites du journal",
    "reason_text": "{text}",
    "reason_people_counted": "plus de personnes comptées que d'habitants",
    "reason_known_visitor": "le téléphone ou le badge de {text} était sur place",
    "reason_unlocked_by": "déverrouillé par {text}",
    "reason_rang": "on a sonné au début",
    "button_dont_know": "Je ne sais pas",
    "button_came": "Elle a eu lieu",
    "button_cancelled": "Annulée",
    "button_confirm": "Oui, une visite",
    "button_reject": "Non, pas une visite",
    "notice_planned_unsaved": (
        "Une réponse n'a pas pu être enregistrée. La visite prévue n'est peut-être plus dans le "
        "journal."
    ),
    "notice_detected": "Les capteurs indiquent {text}.",
    "notice_confirmed": "Confirmé à la main : {text}.",
    "notice_added": "Saisi à la main : {text}.",
    "notice_began": "commencée à {start}",
    "notice_lasted": "de {start} à {end} ({length})",
    "notice_withdrawn": (
        "Avis retiré : ce qui a commencé à {start} ne compte plus comme une visite."
    ),
    "notice_manual_end": "La fin a été saisie à la main.",
    "notice_visit": "une visite {when}",
    "notice_rejected": "ce qui a commencé à {start} n'était pas une visite",
    "notice_question": "Était-ce une visite ?",
    "notice_conflict": "Les réponses diffèrent, et la dernière compte.",
    "notice_visit_unsaved": (
        "Une réponse n'a pas pu être enregistrée. La visite n'est peut-être plus dans le journal."
    ),
    "notice_unplanned": "une visite non prévue {when}",
    "notice_maybe_late": "C'est peut-être une visite prévue, en retard.",
    "notice_long": "À {end}, elle durait depuis {length}.",
    "notice_repeated": "Visites non prévues en 24 heures : {count}.",
    "notice_several": "Il semble y avoir eu plusieurs visiteurs.",
    "notice_now_planned": (
        "La visite commencée à {start} compte maintenant comme une visite prévue."
    ),
    "notice_night": "une visite de nuit {when}",
    "notice_staying": "une visite encore en cours à {time}",
    "notice_left_at_night": (
        "D'après les capteurs, le logement est vide depuis {time}, en pleine nuit."
    ),
    "notice_not_back": (
        "Personne ne semble rentré. D'après les capteurs, le logement est vide depuis {time}."
    ),
    "notice_returned": "Les capteurs détectent de nouveau quelqu'un dans le logement ({time}).",
    "notice_door_open": "{door} : porte ouverte depuis {time}.",
    "notice_door_closed": "La porte a été refermée ({time}).",
    "notice_entry": (
        "D'après les capteurs, quelqu'un est entré ({time}) en l'absence de tous les téléphones."
    ),
    "notice_no_company": "Le journal ne montre aucune visite depuis {days}.",
    "notice_only_carers": "Le journal ne montre que des aides à domicile depuis {days}.",
    "notice_one_day": "1 jour",
    "notice_days": "{count} jours",
    "notice_unmonitored": "Une partie du temps est sans données et ne compte pas.",
    "digest_questions": "Questions en attente : {count}. Touchez pour répondre.",
    "digest_week": "Les 7 derniers jours.",
    "digest_planned": "Visites prévues : {count}. Quelqu'un est venu : {kept}.",
    "digest_late": "Dont en retard : {count}.",
    "digest_short": "Dont courtes : {count}.",
    "digest_not_seen": "Non détectées : {count}.",
    "digest_unsure": "Incertaines : {count}.",
    "digest_probable": "Dont quelqu'un est probablement venu : {count}.",
    "digest_no_data": "Sans données : {count}.",
    "digest_cancelled": "Annulées : {count}.",
    "digest_by_hand": "Saisies à la main : {count}.",
    "digest_other": "Autre compagnie : {length}",
    "digest_company": "Compagnie : {length}",
    "digest_less": ", moins que d'habitude ({length}).",
    "digest_usual": ", à peu près comme d'habitude ({length}).",
    "digest_more": ", plus que d'habitude ({length}).",
    "digest_monitored": "Il y a des données pour {percent} % du temps.",
    "digest_unmonitored": "Il y a trop peu de données pour dire combien de compagnie il y a eu.",
}
