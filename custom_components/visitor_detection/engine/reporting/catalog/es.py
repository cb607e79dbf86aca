"""Spanish."""

MESSAGES = {
    "weekdays": "lun. mar. mié. jue. vie. sáb. dom.",
    "months": "ene. feb. mar. abr. may. jun. jul. ago. sept. oct. nov. dic.",
    "date": "{weekday} {day} {month}",
    "full_date": "{day} {month} {year}",
    "hours_minutes": "{hours} h {minutes:02} min",
    "separator": ";",
    "decimal_mark": ",",
    "yes": "sí",
    "no": "no",
    "untitled": "Visita prevista",
    "all_day": "todo el día",
    "outcome_seen": "Detectada",
    "outcome_late": "Con retraso",
    "outcome_short": "Breve",
    "outcome_not_seen": "No detectada",
    "outcome_unsure": "Dudosa",
    "outcome_no_data": "Sin datos",
    "outcome_cancelled": "Cancelada",
    "outcome_pending": "Pendiente",
    "saw": "Los sensores vieron una visita de {minutes} min, de {start} a {end}.",
    "saw_door": (
        "La puerta se abrió a las {start} y a las {end}, y el movimiento entre ambas sugiere una "
        "visita de {minutes} min."
    ),
    "by_door": "Se basa sobre todo en la puerta.",
    "door_stay": "La puerta se abrió a las {start} y a las {end}, con {minutes} min de diferencia.",
    "estimated": "Las horas son estimadas: la puerta no marcó las dos.",
    "saw_begin": "Los sensores vieron empezar una visita a las {start}.",
    "entered": "Anotado a mano: una visita de {minutes} min, de {start} a {end}.",
    "entered_begin": "Anotado a mano: una visita que empezó a las {start}.",
    "so_far": "A las {time} llevaba {minutes} min.",
    "door_between": "La puerta también se abrió a las {times}; pudo ser más breve.",
    "after_call": "El resto de una visita que empezó como cita.",
    "recognised": "Reconocido como {name} por un teléfono, una etiqueta o una cerradura.",
    "stayed_on": "Se alargó más de lo previsto; cuentan {minutes} min para esta cita.",
    "late": "Empezó con {minutes} min de retraso.",
    "short": "Estaban previstos {minutes} min.",
    "short_all_day": "Es menos de lo esperado.",
    "offered": "Pudo ser esta cita u otra persona.",
    "not_seen": (
        "Los sensores no detectaron ninguna visita y no pueden saber si la puerta se abrió. "
        "Pueden pasar por alto una visita tranquila."
    ),
    "not_seen_door_opened": (
        "La puerta se abrió, pero los sensores no detectaron ninguna visita. Pueden pasar por "
        "alto una visita tranquila."
    ),
    "not_seen_door_shut": (
        "Los sensores no detectaron ninguna visita ni que se abriera la puerta. Pueden pasar por "
        "alto una visita tranquila."
    ),
    "no_data": "Hay muy pocos datos para saber si vino alguien.",
    "overruled": "Corregido a mano: lo que vieron los sensores no era esta cita.",
    "unsure": "Los sensores no pueden saber si vino alguien.",
    "weak_evidence": "Hubo indicios de visita, pero muy pocos.",
    "company_already_there": "Ya había otra visita.",
    "somebody_else": "La visita de esa hora lleva un nombre que no es habitual en estas citas.",
    "length_unknown": "Pareció corta, pero pudo durar más de lo que muestra el movimiento.",
    "door_not_watched": "Puede que el sensor de la puerta no funcionara.",
    "rooms_not_watched": "Puede que no funcionaran todos los sensores de movimiento.",
    "resident_out": "La casa parecía vacía.",
    "withdrawn": "Ya no está en el plan.",
    "pending": "Aún es pronto para saberlo.",
    "overdue": "Los sensores aún no han visto llegar a nadie.",
    "by_hand": "Anotado a mano: {answer}.",
    "by_user": "Anotado a mano ({user}): {answer}.",
    "replaces": "Sustituye a la respuesta «{answer}».",
    "before": "Antes se notificó como «{outcome}».",
    "first": "Primero se notificó como «{outcome}».",
    "did_came": "sí vinieron",
    "did_did_not_come": "no vinieron",
    "did_cancelled": "se canceló",
    "did_this_visit": "esta visita era la cita",
    "did_not_this_visit": "una visita era de otra persona",
    "did_dont_know": "no se sabe si vinieron",
    "did_confirm": "visita confirmada",
    "did_reject": "visita descartada",
    "did_add": "visita añadida",
    "did_retime": "horas cambiadas",
    "did_name": "nombre o nota",
    "did_someone_is_here": "visita notificada",
    "did_alone_now": "salida notificada",
    "did_alone": "no había nadie",
    "undone": "deshecho",
    "title": "Informe de visitas previstas",
    "period": "{start} a {end}",
    "created": "Creado el {date}. Zona horaria: {zone}.",
    "calls": "Citas",
    "no_calls": "No había citas previstas en este periodo.",
    "time": "Tiempo",
    "planned_minutes": "Previsto en total",
    "compared_minutes": "Previsto para las citas comparables",
    "seen_minutes": "Visto por los sensores en esas citas",
    "by_door_minutes": "De ello, basado sobre todo en la puerta",
    "estimated_minutes": "De ello, con horas estimadas",
    "entered_minutes": "Anotado a mano para esas citas",
    "untimed_minutes": "Previsto, dado por cumplido, sin horas",
    "unsure_minutes": "Previsto, dudoso",
    "no_data_minutes": "Previsto, sin datos",
    "not_missed": "Las citas dudosas o sin datos nunca cuentan como incumplidas.",
    "marked": (
        "Resultados anotados a mano: {by_hand}. Visitas tardías que pudieron ser de otra persona:"
        " {offered}."
    ),
    "watched": "Los sensores cubrieron el {percent} % de este periodo.",
    "gaps": "Periodos sin datos",
    "short_gaps": "No se indican los huecos de menos de media hora.",
    "other_visits": "Otras visitas",
    "other_visit": "Otra visita",
    "no_other_visits": "No se registró ninguna otra visita.",
    "limits": "Lo que los sensores pueden y no pueden mostrar",
    "limit_who": (
        "Los sensores de movimiento y de puerta pueden indicar que había una segunda persona en "
        "casa. No muestran quién era ni qué hizo. Una visita detectada significa que vino "
        "alguien, no que fuera el cuidador."
    ),
    "limit_errors": (
        "Pueden pasar por alto una visita tranquila y tomar por visita a un residente muy activo. "
        "Las horas pueden desviarse varios minutos, y las estimadas mucho más."
    ),
    "limit_proof": (
        "«No detectada» es un motivo para preguntar, no una prueba de que no vino nadie. Lo "
        "anotado a mano está marcado y no procede de los sensores."
    ),
    "column_date": "Fecha",
    "column_call": "Cita",
    "column_planned": "Previsto",
    "column_planned_start": "Inicio previsto",
    "column_planned_end": "Fin previsto",
    "column_planned_minutes": "Minutos previstos",
    "column_visit": "Visita",
    "column_start": "Inicio",
    "column_end": "Fin",
    "column_minutes": "Minutos",
    "column_min": "min",
    "column_outcome": "Resultado",
    "column_by_hand": "A mano",
    "column_door": "Puerta abierta",
    "column_notes": "Notas y cambios",
}
