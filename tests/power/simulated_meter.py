"""A strict WT310E: its commands, their arguments, its replies and its errors. `meter_transports` connects it.

Commands, ranges and the codes 813 and 842-845 follow intel/yoko-tool and excerpts of Yokogawa's manuals. Which settings
integration locks, and which code each bad argument gets, are taken from related instruments.
"""

import math
import re
import struct
import threading
import time

UNKNOWN_HEADER, PARAMETER_NOT_ALLOWED, MISSING, BAD_SUFFIX, BAD_WORD, OUT_OF_RANGE, LOCKED = (
    113,
    108,
    109,
    131,
    141,
    222,
    813,
)
VOLTS = {3: (15, 30, 60, 150, 300, 600), 6: (7.5, 15, 30, 75, 150, 300)}
AMPS = {3: (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20)}
AMPS[6] = tuple(amps / 2 for amps in AMPS[3])
SWITCH = bool
# Each setting's initial value, and its domain: a switch, one of some words, or a unit and the numbers allowed.
SETTINGS = {
    "COMMunicate:HEADer": (True, SWITCH),
    "COMMunicate:VERBose": (True, SWITCH),
    "COMMunicate:REMote": (False, SWITCH),
    "SYSTem:COMMunicate:COMMand": ("WT300", ["WT300", "WT200"]),
    "STATus:QMESsage": (True, SWITCH),
    "STATus:FILTer1": ("NEVer", ["RISE", "FALL", "BOTH", "NEVer"]),
    "HOLD": (False, SWITCH),
    "RATE": (0.25, ("S", (0.1, 0.25, 0.5, 1, 2, 5, 10, 20))),
    "INPut:MODE": ("RMS", ["RMS", "VMEan", "DC"]),
    "INPut:CFACtor": (3, ("", (3, 6))),
    "INPut:SCALing:STATe": (False, SWITCH),
    "INPut:VOLTage:AUTO": (True, SWITCH),
    "INPut:CURRent:AUTO": (True, SWITCH),
    "INPut:VOLTage:RANGe": (600, ("V", VOLTS)),
    "INPut:CURRent:RANGe": (20, ("A", AMPS)),
    "MEASure:AVERaging:STATe": (False, SWITCH),
    "MEASure:MHOLd": (False, SWITCH),
    "INTEGrate:MODE": ("NORMal", ["NORMal", "CONTinuous"]),
    "INTEGrate:TIMer": ("0,0,0", re.compile(r"\d{1,4},[0-5]?\d,[0-5]?\d")),
    "NUMeric:FORMat": ("ASCii", ["ASCii", "FLOat"]),
    "NUMeric:NORMal:NUMber": (3, ("", range(1, 11))),
    **{f"NUMeric:NORMal:ITEM{n}": ("U,1", re.compile("(U|I|P|WH)(,1)?")) for n in range(1, 11)},
}
LOCKED_BY_INTEGRATION = ("INPut", "RATE", "MEASure:AVER", "INTEGrate")
ACTIONS = ["*CLS", "COMMunicate:WAIT", "INTEGrate:STARt", "INTEGrate:STOP", "INTEGrate:RESet"]
QUERIES = ["*IDN", "INTEGrate:STATe", "NUMeric:NORMal:VALue", "STATus:EESR", "STATus:ERRor", "STATus:CONDition"]
SCALING_RATIO, AVERAGED_UPDATES = 10, 8
BAD_STATE = {
    **dict.fromkeys(["INPut:SCALing:STATe", "MEASure:AVERaging:STATe", "MEASure:MHOLd", "HOLD"], True),
    **{"INPut:CFACtor": 6, "INPut:VOLTage:RANGe": 7.5, "INPut:CURRent:RANGe": 0.25, "NUMeric:FORMat": "FLOat"},
}


class CommandError(Exception):
    pass


class SimulatedMeter:
    def __init__(self, watts=lambda: 2.0, state="RESet", settings=(), speed=1):
        """At a `speed` above 1 it updates that much more often than its rate says."""
        self.watts, self.state, self._speed = watts, state, speed
        self.settings = {**{name: first for name, (first, _) in SETTINGS.items()}, **dict(settings)}
        self.errors, self.raised = [], []
        self.energy_wh = 0.0 if state == "RESet" else 7.0  # the true value, whatever is displayed
        self.no_data = self.closed = False
        self._display, self._update, self._event = (
            {"U": 5.0, "I": 0.0, "P": 0.0, "WH": 0.0},
            threading.Condition(),
            False,
        )
        threading.Thread(target=self._integrate_energy, daemon=True).start()

    def handle_message(self, line):
        """Return the reply to `line`, or None. After a semicolon, a header without a colon stays in its group."""
        replies, group = [], []
        for header, _, argument in (unit.strip().upper().partition(" ") for unit in line.split(";") if unit.strip()):
            nodes = ([] if header[0] in ":*" else group) + header.strip(":?").split(":")
            group = group if header[0] == "*" else nodes[:-1]
            try:
                if header.endswith("?"):
                    replies.append(self._answer_query(_match_mnemonic(nodes, [*SETTINGS, *QUERIES]), argument))
                else:
                    self._execute_command(_match_mnemonic(nodes, [*SETTINGS, *ACTIONS]), argument.strip())
            except CommandError as error:
                self.errors += error.args
                self.raised += error.args
        return ";".join(replies) or None

    def _integrate_energy(self):
        last_s = updated_s = time.monotonic()
        while not self.closed:
            time.sleep(0.003)
            with self._update:
                now_s, watts = time.monotonic(), self.watts()
                self.energy_wh += watts * (now_s - last_s) / 3600 * (self.state == "STARt")
                last_s = now_s
                if now_s - updated_s >= self.settings["RATE"] / self._speed:
                    updated_s = now_s
                    self._update_display(watts)
                    self._event |= self.settings["STATus:FILTer1"] in ("FALL", "BOTH")
                    self._update.notify_all()

    def _update_display(self, watts):
        ratio = SCALING_RATIO if self.settings["INPut:SCALing:STATe"] else 1
        displayed_watts = watts * ratio
        if self.settings["MEASure:AVERaging:STATe"]:
            displayed_watts = self._display["P"] + (displayed_watts - self._display["P"]) / AVERAGED_UPDATES
        if self.settings["MEASure:MHOLd"]:
            displayed_watts = max(displayed_watts, self._display["P"])
        if not self.settings["HOLD"]:
            self._display = {"U": 5.0, "I": displayed_watts / 5, "P": displayed_watts, "WH": self.energy_wh * ratio}

    def _execute_command(self, name, argument):
        if name in SETTINGS:
            value = self._parse_argument(SETTINGS[name][1], argument)
            _require_value(self.state == "RESet" or not name.startswith(LOCKED_BY_INTEGRATION), LOCKED)
            if name == "INPut:CFACtor" and value != self.settings[name]:
                self.settings.update({"INPut:VOLTage:RANGe": VOLTS[value][-1], "INPut:CURRent:RANGe": AMPS[value][-1]})
            self.settings[name] = value
        elif name == "COMMunicate:WAIT":
            mask = self._parse_argument(("", range(65536)), argument)
            with self._update:
                self._update.wait_for(lambda: self._event and mask & 1, 30)
        else:
            _require_value(not argument, PARAMETER_NOT_ALLOWED)
            if name == "*CLS":
                self.errors, self._event = [], False
                return
            target_state = name.partition(":")[2]
            _require_value(
                (self.state == "STARt") == (target_state == "STOP"),
                {"STARt": 842, "STOP": 844, "RESet": 845}[target_state],
            )
            self.state, self.energy_wh = target_state, 0.0 if target_state == "RESet" else self.energy_wh

    def _parse_argument(self, domain, argument):
        _require_value(argument, MISSING)
        if domain is SWITCH:
            return _match_mnemonic([argument], ["ON", "OFF", "1", "0"], BAD_WORD) in ("ON", "1")
        if isinstance(domain, list):
            return _match_mnemonic([argument], domain, BAD_WORD)
        if isinstance(domain, re.Pattern):
            return _require_value(domain.fullmatch(argument), OUT_OF_RANGE)[0]
        unit, allowed = domain
        number, suffix = _require_value(re.fullmatch(r"(\d+\.?\d*(?:E[-+]?\d+)?)([A-Z]*)", argument), BAD_WORD).groups()
        _require_value(suffix in ("", unit, unit and f"M{unit}"), BAD_SUFFIX)
        value = float(number) / (1000 if len(suffix) == 2 else 1)
        allowed = allowed[self.settings["INPut:CFACtor"]] if isinstance(allowed, dict) else allowed
        return _require_value([choice for choice in allowed if math.isclose(choice, value)], OUT_OF_RANGE)[0]

    def _answer_query(self, name, argument):
        _require_value(not argument, PARAMETER_NOT_ALLOWED)
        if name in SETTINGS:
            value, domain = self.settings[name], SETTINGS[name][1]
            if isinstance(domain, tuple) and domain[0]:
                value = _format_engineering(value, ".1f")
            reply = (
                self._format_mnemonic(value)
                if isinstance(domain, list)
                else str(int(value) if domain is SWITCH else value)
            )
            return f":{self._format_mnemonic(name)} {reply}" if self.settings["COMMunicate:HEADer"] else reply
        over = self.watts() / 5 > 1.4 * self.settings["INPut:CURRent:RANGe"]
        if name == "NUMeric:NORMal:VALue":
            return self._format_values(over)
        if name == "STATus:EESR":
            event, self._event = self._event, False
            return str(int(event))
        if name == "STATus:ERRor":
            code = self.errors.pop(0) if self.errors else 0
            return f'{code},"{"Refused" if code else "No error"}"' if self.settings["STATus:QMESsage"] else str(code)
        return {
            "*IDN": "YOKOGAWA,WT310E,123456789A,F1.01",
            "INTEGrate:STATe": self._format_mnemonic(self.state),
            "STATus:CONDition": str(2 * (self.state == "STARt") + 64 * over),
        }[name]

    def _format_values(self, over):
        count = self.settings["NUMeric:NORMal:NUMber"]
        items = [self.settings[f"NUMeric:NORMal:ITEM{n}"].split(",")[0] for n in range(1, count + 1)]
        if self.settings["NUMeric:FORMat"] == "FLOat":
            return f"#4{4 * count:04}" + struct.pack(f">{count}f", *map(self._display.get, items)).decode("latin-1")
        texts = {
            item: _format_engineering(value, "#.6g" if item == "WH" else "#.5g")
            for item, value in self._display.items()
        }
        return ",".join("NAN" if self.no_data else "INF" if over and item == "P" else texts[item] for item in items)

    def _format_mnemonic(self, word):
        return word.upper() if self.settings["COMMunicate:VERBose"] else re.sub("[a-z]", "", word)


def _require_value(condition, code):
    if not condition:
        raise CommandError(code)
    return condition


def _match_mnemonic(nodes, names, code=UNKNOWN_HEADER):
    """Return the entry of `names` that `nodes` matches. Trailing lower-case letters are optional."""

    def build_pattern(name):
        return re.sub("[a-z]+", lambda rest: "(".join(["", *rest[0].upper()]) + ")?" * len(rest[0]), re.escape(name))

    return _require_value([name for name in names if re.fullmatch(build_pattern(name), ":".join(nodes))], code)[0]


def _format_engineering(value, digits):
    exponent = 3 * math.floor(math.log10(abs(value)) / 3) if value else 0
    return f"{value / 10**exponent:{digits}}E{exponent:+03}"
