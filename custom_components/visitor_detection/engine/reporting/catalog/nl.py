"""Dutch."""

MESSAGES = {
    "weekdays": "ma di wo do vr za zo",
    "months": "jan feb mrt apr mei jun jul aug sep okt nov dec",
    "date": "{weekday} {day} {month}",
    "full_date": "{day} {month} {year}",
    "hours_minutes": "{hours} u {minutes:02} min",
    "separator": ";",
    "decimal_mark": ",",
    "yes": "ja",
    "no": "nee",
    "untitled": "Gepland bezoek",
    "all_day": "hele dag",
    "outcome_seen": "Waargenomen",
    "outcome_late": "Laat",
    "outcome_short": "Kort",
    "outcome_not_seen": "Niet waargenomen",
    "outcome_unsure": "Onzeker",
    "outcome_no_data": "Geen gegevens",
    "outcome_cancelled": "Afgezegd",
    "outcome_pending": "Nog open",
    "saw": "De sensoren zagen een bezoek van {minutes} min, van {start} tot {end}.",
    "saw_door": (
        "De deur ging om {start} en om {end} open, en de beweging daartussen wijst op een bezoek "
        "van {minutes} min."
    ),
    "by_door": "Dit berust vooral op de deur.",
    "door_stay": "De deur ging open om {start} en om {end}, met {minutes} min ertussen.",
    "estimated": "De tijden zijn geschat: de deur gaf ze niet allebei aan.",
    "saw_begin": "De sensoren zagen om {start} een bezoek beginnen.",
    "entered": "Met de hand ingevoerd: een bezoek van {minutes} min, van {start} tot {end}.",
    "entered_begin": "Met de hand ingevoerd: een bezoek dat om {start} begon.",
    "so_far": "Om {time} duurde het al {minutes} min.",
    "door_between": "De deur ging ook om {times} open, dus het kan korter zijn geweest.",
    "after_call": "De rest van een bezoek dat als afspraak begon.",
    "recognised": "Herkend als {name} door een telefoon, tag of slot.",
    "stayed_on": "Het duurde langer dan gepland; {minutes} min tellen voor deze afspraak.",
    "late": "Het begon {minutes} min te laat.",
    "short": "Er was {minutes} min gepland.",
    "short_all_day": "Dat is korter dan verwacht.",
    "offered": "Het kan deze afspraak zijn geweest, of iemand anders.",
    "not_seen": (
        "De sensoren zagen geen bezoek en kunnen niet zeggen of de deur openging. Ze kunnen een "
        "rustig bezoek missen."
    ),
    "not_seen_door_opened": (
        "De deur ging open, maar de sensoren zagen geen bezoek. Ze kunnen een rustig bezoek missen."
    ),
    "not_seen_door_shut": (
        "De sensoren zagen geen bezoek en zagen de deur niet opengaan. Ze kunnen een rustig "
        "bezoek missen."
    ),
    "no_data": "Er zijn te weinig gegevens om te zeggen of er iemand kwam.",
    "overruled": "Met de hand gecorrigeerd: wat de sensoren zagen was niet deze afspraak.",
    "unsure": "De sensoren kunnen niet zeggen of er iemand kwam.",
    "weak_evidence": "Er waren tekenen van bezoek, maar te weinig.",
    "company_already_there": "Er was al ander bezoek.",
    "somebody_else": (
        "Het bezoek op dat tijdstip heeft een naam die niet gebruikelijk is bij deze afspraken."
    ),
    "length_unknown": (
        "Het bezoek leek kort, maar kan langer hebben geduurd dan de beweging laat zien."
    ),
    "door_not_watched": "De deursensor werkte misschien niet.",
    "rooms_not_watched": "Misschien werkten niet alle bewegingssensoren.",
    "resident_out": "Er leek niemand thuis te zijn.",
    "withdrawn": "De afspraak staat niet meer in de planning.",
    "pending": "Het is nog te vroeg om iets te zeggen.",
    "overdue": "De sensoren hebben nog niemand zien komen.",
    "by_hand": "Met de hand ingevoerd: {answer}.",
    "by_user": "Met de hand ingevoerd ({user}): {answer}.",
    "replaces": "Dit vervangt het antwoord “{answer}”.",
    "before": "Eerder gemeld als “{outcome}”.",
    "first": "Eerst gemeld als “{outcome}”.",
    "did_came": "ze zijn geweest",
    "did_did_not_come": "ze zijn niet geweest",
    "did_cancelled": "de afspraak is afgezegd",
    "did_this_visit": "dit bezoek was de afspraak",
    "did_not_this_visit": "een bezoek was iemand anders",
    "did_dont_know": "niet bekend of er iemand is geweest",
    "did_confirm": "bezoek bevestigd",
    "did_reject": "bezoek afgewezen",
    "did_add": "bezoek toegevoegd",
    "did_retime": "tijden gewijzigd",
    "did_name": "naam of notitie",
    "did_someone_is_here": "bezoek gemeld",
    "did_alone_now": "vertrek gemeld",
    "did_alone": "niemand aanwezig",
    "undone": "ongedaan gemaakt",
    "title": "Verslag van geplande bezoeken",
    "period": "{start} tot en met {end}",
    "created": "Gemaakt op {date}. Tijdzone: {zone}.",
    "calls": "Afspraken",
    "no_calls": "In deze periode was geen afspraak gepland.",
    "time": "Tijd",
    "planned_minutes": "In totaal gepland",
    "compared_minutes": "Gepland voor de vergelijkbare afspraken",
    "seen_minutes": "Daarbij door de sensoren gezien",
    "by_door_minutes": "Daarvan vooral op grond van de deur",
    "estimated_minutes": "Daarvan met geschatte tijden",
    "entered_minutes": "Daarvoor met de hand ingevoerd",
    "untimed_minutes": "Gepland, volgens opgave gedaan, zonder tijden",
    "unsure_minutes": "Gepland, onzeker",
    "no_data_minutes": "Gepland, geen gegevens",
    "not_missed": "Onzekere afspraken en afspraken zonder gegevens tellen nooit als gemist.",
    "marked": (
        "Uitkomsten die met de hand zijn ingevoerd: {by_hand}. Late bezoeken die van iemand "
        "anders kunnen zijn: {offered}."
    ),
    "watched": "De sensoren hebben {percent}% van deze periode waargenomen.",
    "gaps": "Tijden zonder gegevens",
    "short_gaps": "Onderbrekingen van minder dan een half uur staan er niet bij.",
    "other_visits": "Andere bezoeken",
    "other_visit": "Ander bezoek",
    "no_other_visits": "Er is geen ander bezoek vastgelegd.",
    "limits": "Wat sensoren wel en niet kunnen laten zien",
    "limit_who": (
        "Bewegings- en deursensoren kunnen erop wijzen dat er een tweede persoon in huis was. Ze "
        "laten niet zien wie dat was of wat er is gedaan. Een gezien bezoek betekent dat er "
        "iemand kwam, niet dat het de zorgverlener was."
    ),
    "limit_errors": (
        "Ze kunnen een rustig bezoek missen en een drukke bewoner voor bezoek aanzien. Tijden "
        "kunnen enkele minuten afwijken, geschatte tijden veel meer."
    ),
    "limit_proof": (
        "“Niet waargenomen” is een reden om na te vragen en geen bewijs dat er niemand kwam. Wat "
        "met de hand is ingevoerd, is gemarkeerd en komt niet van de sensoren."
    ),
    "column_date": "Datum",
    "column_call": "Afspraak",
    "column_planned": "Gepland",
    "column_planned_start": "Gepland begin",
    "column_planned_end": "Gepland einde",
    "column_planned_minutes": "Geplande minuten",
    "column_visit": "Bezoek",
    "column_start": "Begin",
    "column_end": "Einde",
    "column_minutes": "Minuten",
    "column_min": "min",
    "column_outcome": "Uitkomst",
    "column_by_hand": "Met de hand",
    "column_door": "Deur geopend",
    "column_notes": "Notities en wijzigingen",
}
