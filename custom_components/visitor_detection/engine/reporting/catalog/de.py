"""The German messages of the catalogue."""

MESSAGES = {
    "weekdays": "Mo. Di. Mi. Do. Fr. Sa. So.",
    "months": "Jan. Feb. März Apr. Mai Juni Juli Aug. Sept. Okt. Nov. Dez.",
    "date": "{weekday} {day}. {month}",
    "full_date": "{day}. {month} {year}",
    "hours_minutes": "{hours} Std. {minutes:02} Min.",
    "separator": ";",
    "decimal_mark": ",",
    "yes": "ja",
    "no": "nein",
    "untitled": "Geplanter Besuch",
    "all_day": "ganztägig",
    "outcome_seen": "Erkannt",
    "outcome_late": "Verspätet",
    "outcome_short": "Kurz",
    "outcome_not_seen": "Nicht erkannt",
    "outcome_unsure": "Unklar",
    "outcome_no_data": "Keine Daten",
    "outcome_cancelled": "Abgesagt",
    "outcome_pending": "Noch offen",
    "saw": "Die Sensoren sahen einen Besuch von {minutes} Min., von {start} bis {end}.",
    "saw_door": (
        "Die Tür ging um {start} und um {end} auf, und die Bewegung dazwischen spricht für einen "
        "Besuch von {minutes} Min."
    ),
    "by_door": "Das beruht vor allem auf der Tür.",
    "door_stay": "Die Tür wurde um {start} und um {end} geöffnet, im Abstand von {minutes} Min.",
    "estimated": "Die Zeiten sind geschätzt, da die Tür nicht beide zeigte.",
    "saw_begin": "Die Sensoren sahen um {start} einen Besuch beginnen.",
    "entered": "Von Hand eingetragen: ein Besuch von {minutes} Min., von {start} bis {end}.",
    "entered_begin": "Von Hand eingetragen: ein Besuch, der um {start} begann.",
    "so_far": "Um {time} dauerte er schon {minutes} Min.",
    "door_between": "Die Tür ging auch um {times} auf; er kann also kürzer gewesen sein.",
    "after_call": "Der Rest eines Besuchs, der als geplanter Besuch begann.",
    "recognised": "Durch Telefon, Tag oder Schloss als {name} erkannt.",
    "stayed_on": (
        "Er ging über die geplante Zeit hinaus; {minutes} Min. zählen für diesen geplanten Besuch."
    ),
    "late": "Er begann {minutes} Min. zu spät.",
    "short": "Geplant waren {minutes} Min.",
    "short_all_day": "Das ist kürzer als erwartet.",
    "offered": "Es kann dieser geplante Besuch gewesen sein oder jemand anderes.",
    "not_seen": (
        "Die Sensoren haben keinen Besuch erkannt und können nicht sagen, ob die Tür geöffnet "
        "wurde. Sie können einen ruhigen Besuch übersehen."
    ),
    "not_seen_door_opened": (
        "Die Tür wurde geöffnet, aber die Sensoren haben keinen Besuch erkannt. Sie können einen "
        "ruhigen Besuch übersehen."
    ),
    "not_seen_door_shut": (
        "Die Sensoren haben weder einen Besuch noch eine Türöffnung erkannt. Sie können einen "
        "ruhigen Besuch übersehen."
    ),
    "no_data": "Es gibt zu wenige Daten, um zu sagen, ob jemand kam.",
    "overruled": "Von Hand korrigiert: Was die Sensoren sahen, war nicht dieser geplante Besuch.",
    "unsure": "Die Sensoren können nicht sagen, ob jemand kam.",
    "weak_evidence": "Es gab Anzeichen für einen Besuch, aber zu wenige.",
    "company_already_there": "Es war schon anderer Besuch da.",
    "somebody_else": (
        "Der Besuch zu dieser Zeit trägt einen Namen, der bei diesen geplanten Besuchen nicht "
        "üblich ist."
    ),
    "length_unknown": (
        "Der Besuch schien kurz, kann aber länger gedauert haben, als die Bewegung zeigt."
    ),
    "door_not_watched": "Der Türsensor hat vielleicht nicht funktioniert.",
    "rooms_not_watched": "Vielleicht haben nicht alle Bewegungsmelder funktioniert.",
    "resident_out": "Es schien niemand zu Hause zu sein.",
    "withdrawn": "Der Besuch steht nicht mehr im Plan.",
    "pending": "Es ist noch zu früh für eine Aussage.",
    "overdue": "Die Sensoren haben noch niemanden kommen sehen.",
    "by_hand": "Von Hand eingetragen: {answer}.",
    "by_user": "Von Hand eingetragen ({user}): {answer}.",
    "replaces": "Das ersetzt die Antwort „{answer}“.",
    "before": "Zuvor gemeldet als „{outcome}“.",
    "first": "Zuerst gemeldet als „{outcome}“.",
    "did_came": "es war jemand da",
    "did_did_not_come": "es kam niemand",
    "did_cancelled": "der Besuch wurde abgesagt",
    "did_this_visit": "dieser Besuch war der geplante",
    "did_not_this_visit": "ein Besuch war jemand anderes",
    "did_dont_know": "nicht bekannt, ob jemand da war",
    "did_confirm": "Besuch bestätigt",
    "did_reject": "Besuch verworfen",
    "did_add": "Besuch hinzugefügt",
    "did_retime": "Zeiten geändert",
    "did_name": "Name oder Notiz",
    "did_someone_is_here": "Besuch gemeldet",
    "did_alone_now": "Besuchsende gemeldet",
    "did_alone": "niemand da",
    "undone": "zurückgenommen",
    "title": "Bericht über geplante Besuche",
    "period": "{start} bis {end}",
    "created": "Erstellt am {date}. Zeitzone: {zone}.",
    "calls": "Geplante Besuche",
    "no_calls": "In diesem Zeitraum war kein Besuch geplant.",
    "time": "Zeit",
    "planned_minutes": "Insgesamt geplant",
    "compared_minutes": "Geplant für die vergleichbaren Besuche",
    "seen_minutes": "Dabei von den Sensoren gesehen",
    "by_door_minutes": "Davon vor allem nach der Tür",
    "estimated_minutes": "Davon mit geschätzten Zeiten",
    "entered_minutes": "Dafür von Hand eingetragen",
    "untimed_minutes": "Geplant, laut Angabe erfolgt, ohne Zeiten",
    "unsure_minutes": "Geplant, unklar",
    "no_data_minutes": "Geplant, keine Daten",
    "not_missed": "Geplante Besuche, die unklar oder ohne Daten sind, zählen nie als versäumt.",
    "marked": (
        "Ergebnisse, die auf Eingaben von Hand beruhen: {by_hand}. Späte Besuche, die jemand "
        "anderes gewesen sein können: {offered}."
    ),
    "watched": "Die Sensoren haben {percent} % dieses Zeitraums erfasst.",
    "gaps": "Zeiten ohne Daten",
    "short_gaps": "Lücken unter einer halben Stunde sind nicht aufgeführt.",
    "other_visits": "Andere Besuche",
    "other_visit": "Anderer Besuch",
    "no_other_visits": "Es wurde kein anderer Besuch erfasst.",
    "limits": "Was Sensoren zeigen können und was nicht",
    "limit_who": (
        "Bewegungs- und Türsensoren können darauf hindeuten, dass eine zweite Person in der "
        "Wohnung war. Sie zeigen nicht, wer es war oder was getan wurde. Ein erkannter Besuch "
        "heißt, dass jemand kam, nicht, dass es die Pflegekraft war."
    ),
    "limit_errors": (
        "Sie können einen ruhigen Besuch übersehen und viel Bewegung einer Person für Besuch "
        "halten. Zeiten können um einige Minuten abweichen, geschätzte um weit mehr."
    ),
    "limit_proof": (
        "„Nicht erkannt“ ist ein Anlass nachzufragen und kein Beweis, dass niemand kam. Eingaben "
        "von Hand sind gekennzeichnet und stammen nicht von den Sensoren."
    ),
    "column_date": "Datum",
    "column_call": "Termin",
    "column_planned": "Geplant",
    "column_planned_start": "Geplanter Beginn",
    "column_planned_end": "Geplantes Ende",
    "column_planned_minutes": "Geplante Minuten",
    "column_visit": "Besuch",
    "column_start": "Beginn",
    "column_end": "Ende",
    "column_minutes": "Minuten",
    "column_min": "Min.",
    "column_outcome": "Ergebnis",
    "column_by_hand": "Von Hand",
    "column_door": "Tür geöffnet",
    "column_notes": "Notizen und Änderungen",
    "date_time": "{date} {time}",
    "minutes": "{minutes} Min.",
    "probably_came": "Wahrscheinlich war jemand da.",
    "probably_came_door": "Wahrscheinlich war jemand da: Die Tür ging um {start} und {end} auf.",
    "nobody_home": "Um {time} war niemand zu Hause.",
    "door_times": "Die Tür ging um {times} auf.",
    "door_shut_since": "Die Tür ist seit {time} nicht aufgegangen.",
    "door_last_opened": "Die Tür blieb zu; zuletzt war sie um {time} aufgegangen.",
    "no_visit": (
        "Die Sensoren haben keinen Besuch erkannt. Sie können einen ruhigen Besuch übersehen."
    ),
    "link_expired": "Dieser Link ist abgelaufen. Öffne den Bericht erneut über die Karte.",
    "reason_rooms_together": "{room} und {other_room} {count} Minuten lang gleichzeitig aktiv",
    "reason_rooms_together_unnamed": "zwei Stellen {count} Minuten lang gleichzeitig aktiv",
    "reason_more_movement": "{times}-mal so viel Bewegung wie üblich in {room}",
    "reason_more_movement_unnamed": "{times}-mal so viel Bewegung wie üblich in einem Raum",
    "reason_more_activity": "{times}-mal so viel Aktivität wie üblich in der Wohnung",
    "reason_unlike_alone": "Bewegung anders als beim Alleinsein",
    "reason_resident_away": "Bewegung, während die Person außer Haus war",
    "reason_door_at_start": "die Tür ging zu Beginn auf",
    "reason_door_at_both_ends": "die Tür ging zu Beginn und am Ende auf",
    "reason_high_shen": "Shannon-Entropie höher als zu dieser Tageszeit üblich",
    "reason_high_peren": "Permutationsentropie höher als zu dieser Tageszeit üblich",
    "reason_high_mpe": "Multiskalen-Entropie höher als zu dieser Tageszeit üblich",
    "reason_high_mobility": "mehr Raumwechsel als zu dieser Tageszeit üblich",
    "reason_more_room_changes": "mehr Raumwechsel als an diesem Tag zu dieser Stunde üblich",
    "reason_like_diary": "Aktivität wie bei den Besuchen im Tagebuch",
    "reason_text": "{text}",
    "reason_people_counted": "mehr Personen gezählt, als dort wohnen",
    "reason_known_visitor": "Telefon oder Tag von {text} war da",
    "reason_unlocked_by": "aufgeschlossen von {text}",
    "reason_rang": "zu Beginn hat es geklingelt",
    "button_dont_know": "Weiß nicht",
    "button_came": "Jemand war da",
    "button_cancelled": "Abgesagt",
    "button_confirm": "Ja, ein Besuch",
    "button_reject": "Nein, kein Besuch",
    "notice_planned_unsaved": (
        "Eine Antwort wurde nicht gespeichert. Der geplante Besuch steht vielleicht nicht mehr im"
        " Protokoll."
    ),
    "notice_detected": "Laut den Sensoren: {text}.",
    "notice_confirmed": "Von Hand bestätigt: {text}.",
    "notice_added": "Von Hand eingetragen: {text}.",
    "notice_began": "mit Beginn {start}",
    "notice_lasted": "von {start} bis {end} ({length})",
    "notice_withdrawn": "Zurückgenommen: Der Eintrag von {start} zählt nicht mehr als Besuch.",
    "notice_manual_end": "Das Ende wurde von Hand eingetragen.",
    "notice_visit": "ein Besuch {when}",
    "notice_rejected": "Der Eintrag von {start} war kein Besuch",
    "notice_question": "War das ein Besuch?",
    "notice_conflict": "Die Antworten widersprechen sich, die letzte gilt.",
    "notice_visit_unsaved": (
        "Eine Antwort wurde nicht gespeichert. Der Besuch steht vielleicht nicht mehr im Protokoll."
    ),
    "notice_unplanned": "ein ungeplanter Besuch {when}",
    "notice_maybe_late": "Es kann ein verspäteter geplanter Besuch sein.",
    "notice_long": "Um {end} dauerte er schon {length}.",
    "notice_repeated": "Ungeplante Besuche in 24 Stunden: {count}.",
    "notice_several": "Es waren anscheinend mehrere Besucher.",
    "notice_now_planned": "Der Besuch mit Beginn {start} zählt jetzt als geplanter Besuch.",
    "notice_night": "ein nächtlicher Besuch {when}",
    "notice_staying": "ein Besuch, der um {time} noch da war",
    "notice_left_at_night": (
        "Den Sensoren nach ist die Wohnung seit {time} leer, mitten in der Nacht."
    ),
    "notice_not_back": (
        "Es scheint niemand zurück zu sein. Den Sensoren nach ist die Wohnung seit {time} leer."
    ),
    "notice_returned": "Die Sensoren zeigen wieder jemanden zu Hause ({time}).",
    "notice_door_open": "{door} steht seit {time} offen.",
    "notice_door_closed": "Die Tür wurde geschlossen ({time}).",
    "notice_entry": (
        "Den Sensoren nach kam jemand herein ({time}), während alle Handys unterwegs waren."
    ),
    "notice_no_company": "Das Protokoll zeigt seit {days} keinen Besuch.",
    "notice_only_carers": "Das Protokoll zeigt seit {days} nur Pflegekräfte.",
    "notice_one_day": "1 Tag",
    "notice_days": "{count} Tagen",
    "notice_unmonitored": "Zeitweise fehlten Daten; diese Zeit zählt nicht mit.",
    "digest_questions": "Offene Fragen: {count}. Zum Antworten tippen.",
    "digest_week": "Die letzten 7 Tage.",
    "digest_planned": "Geplante Besuche: {count}. Jemand kam: {kept}.",
    "digest_late": "Davon verspätet: {count}.",
    "digest_short": "Davon kurz: {count}.",
    "digest_not_seen": "Nicht erkannt: {count}.",
    "digest_unsure": "Unklar: {count}.",
    "digest_probable": "Davon war wahrscheinlich jemand da: {count}.",
    "digest_no_data": "Keine Daten: {count}.",
    "digest_cancelled": "Abgesagt: {count}.",
    "digest_by_hand": "Von Hand eingetragen: {count}.",
    "digest_other": "Anderer Besuch: {length}",
    "digest_company": "Besuch: {length}",
    "digest_less": ", weniger als die üblichen {length}.",
    "digest_usual": ", etwa wie die üblichen {length}.",
    "digest_more": ", mehr als die üblichen {length}.",
    "digest_monitored": "Für {percent} % der Zeit gibt es Daten.",
    "digest_unmonitored": "Es gibt zu wenige Daten, um zu sagen, wie viel Besuch da war.",
}
