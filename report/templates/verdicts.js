// Stores verdicts in localStorage, and exports them as the CSV file that `check --decisions` reads.
class VerdictStore {
  constructor({ storage_id, flights_id, format }) {
    const storageKey = `signscout verdicts 1 ${storage_id}`;
    Object.assign(this, { storageKey, flightsId: flights_id, format, byKey: {}, isPersisted: true });
    this.load();
  }

  // Cells that a spreadsheet would evaluate, round, strip of zeros or parse as a date. A leading quote prevents it.
  static NEEDS_ESCAPE = /^(?![1-9]\d{0,10}$)(\P{L}|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\p{L}*\W*\d)/iu;

  // The key includes the machine's result and any applied decision, so a stored verdict
  // expires when a later check changes either.
  static buildKey = ({ code, items, exception, occurrence }) =>
    JSON.stringify([code, items?.expected, exception.status, exception.found, exception.applied_decision]) +
    (occurrence > 1 ? occurrence : "");

  load() {
    if (!this.isPersisted) return;
    try {
      this.byKey = JSON.parse(localStorage.getItem(this.storageKey)) ?? {};
    } catch {
      this.isPersisted = false;
    }
  }

  // Returns the decision on `row`. A stored null means cleared, and overrides the page's applied decision.
  get(row) {
    if (!row.exception) return null;
    const stored = this.byKey[(row.key ??= VerdictStore.buildKey(row))];
    return stored === undefined ? (row.exception.applied_decision ?? null) : stored;
  }

  set(row, decision) {
    this.load(); // another tab may have added some
    this.byKey[VerdictStore.buildKey(row)] = decision;
    try {
      localStorage.setItem(this.storageKey, JSON.stringify(this.byKey));
    } catch {
      this.isPersisted = false;
    }
  }

  download(rows) {
    this.load();
    const records = rows
      .filter((row) => this.get(row))
      .map((row) => ({
        code: row.code,
        expected: row.items?.expected,
        occurrence: row.occurrence,
        machine_status: row.exception.status,
        found: row.exception.found,
        verdict: this.get(row).verdict,
        correction: this.get(row).correction,
        flights: this.flightsId,
        format: this.format,
      }));
    const formatCell = (value = "") =>
      `"${VerdictStore.NEEDS_ESCAPE.test(value) ? "'" : ""}${String(value).replaceAll('"', '""')}"`;
    const lines = [Object.keys(records[0]), ...records.map(Object.values)].map((line) => `${line.map(formatCell)}\r\n`);
    const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
    Object.assign(buildElement("a", ""), { href, download: "verdicts.csv" }).click();
  }
}
