/** Python that finds out what a column holds. */
export const columns = String.raw`
import builtins, datetime, importlib.util, keyword, os, types
quoted = lambda value: json.dumps(value, ensure_ascii=False)
has_pandas = bool(importlib.util.find_spec("pandas"))
text_gaps = {"", "N/A", "n/a", "NaN", "nan", "null", "NULL"}
number_gaps = {"", "na", "n/a", "n.a.", "nan", "null", "none", "unknown", "missing", "-", "--", "?", "#n/a", "#div/0!", "#value!", "#ref!"}
with_point = r"[-+]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?"
with_comma = r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?"
symbols = r"[$€£¥%\s]"
days = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"]
date_formats = [day + time for day in days for time in ("", " %H:%M", " %H:%M:%S", "T%H:%M", "T%H:%M:%S")]

def spaced(text):
    return " " + " ".join(re.findall(r"\w+", text.lower())) + " "

request = spaced(given["request"])

def filled(cells):
    return [value for value in dict.fromkeys(map(str.strip, cells)) if value.lower() not in number_gaps]

def are(pattern, values):
    signed = lambda value: re.sub(r"^\((.+)\)$|^\u2212(.+)", r"-\1\2", value)
    return bool(values) and all(re.fullmatch(pattern, signed(re.sub(symbols, "", value))) for value in values)

def dates_in(values, form):
    try:
        return [datetime.datetime.strptime(value, form) for value in values]
    except ValueError:
        return []

def is_counting(values):
    return all(int(b) - int(a) == 1 for a, b in zip(values, values[1:])) and not 1900 <= int(values[0]) <= 2100

def column(at, name, cells, has_decimal_commas):
    values = filled(cells)
    it = types.SimpleNamespace(name=name, kind="text", named=[], gaps=sorted({cell for cell in cells if cell.strip().lower() in number_gaps}))
    is_code = any(re.fullmatch(r"0\d+|\d{16,}|\+\d+ [\d ]+", value) for value in values)
    # If day and month could be either way round, there are two.
    forms = [(form, dates) for form in date_formats if (dates := dates_in(values, form))]
    if len(forms) == 1 or forms and all(dates == forms[0][1] for _, dates in forms):
        it.kind, it.form = "date", forms[0][0]
        it.says = "datetime" if has_pandas else f"text in the form {quoted('YYYY-MM-DD' + ' HH:MM:SS' * ('%H' in it.form))}"
    elif not is_code and (are(with_point, values) or are(with_comma, values)):
        it.kind, it.says = "number", "numbers" + (", in percent" if "%" in values[0] else "")
        it.has_comma = are(with_comma, values) and (has_decimal_commas or not are(with_point, values))
        it.is_whole = are(r"[-+]?[\d.]+" if it.has_comma else r"[-+]?[\d,]+", values)
        it.has_other_minus = any(re.search(r"[(\u2212]", value) for value in values)
        it.is_plain = not it.has_other_minus and not any(re.search(symbols + ("|[,.]" if it.has_comma else "|,"), value) for value in values)
    elif are("(?i)true|false", values):
        it.kind, it.says = "bool", "True or False"
    else:
        it.gaps = sorted(text_gaps & set(cells))
        values = [value for value in dict.fromkeys(map(str.strip, cells)) if value not in text_gaps]
        it.is_padded = any(cell != cell.strip() for cell in cells)
        it.is_code = is_code
        it.looks_missing = bool({"NA", "None"} & set(values))
        # Short values such as "no" and "A" are ordinary words too.
        it.named = [value for value in values if len(spaced(value).strip()) > 3 and spaced(value) in request][:12]
        if 0 < len(values) <= 12 and len(values) < len(cells) and max(map(len, values)) <= 30:
            it.says = "one of " + ", ".join(map(quoted, values))
        else:
            it.says = "text" + "".join(f", such as {quoted(value[:40])}" for value in values[:1])
    # Amounts repeat too, so a column of numbers is a group only if its name says so.
    is_key = it.kind != "number" or re.search(r"(?i)(?<![a-z])(id|no|number|code|year|quarter|month|week|hour)$|(?-i:[a-z]I[dD])$", name)
    it.is_group = bool(is_key) and len(values) * 1.5 <= len(cells) - sum(map(cells.count, it.gaps))
    is_serial = at == 0 and it.kind == "number" and it.is_whole and it.is_plain and is_counting(values)
    it.is_id = len(values) == len(cells) > 2 and it.kind in ("text", "number") and bool(is_key or is_serial)
    if it.is_id and is_serial:
        it.says += ", the id of the row"
    return it
`;
