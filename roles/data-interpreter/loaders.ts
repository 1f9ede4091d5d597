/** Python that writes the code that loads a table, as a DataFrame or as a list of dicts. */
export const loaders = String.raw`
other_minus = 'r"[(\u2212]"'

def digits(it):
    """What to remove from a number, and what to do after that."""
    return ('r"[^-0-9,]"', '.replace(",", ".")') if it.has_comma else ('r"[^-0-9.eE]"', "")

def with_pandas(table, name):
    options = {"sep": table.separator} if table.separator != "," else {}
    if table.skipped or table.is_renamed:
        options["skiprows"] = table.skipped + table.is_renamed
    if table.is_renamed:
        options["names"] = [it.name for it in table.columns]
    if table.is_spaced:
        options["skipinitialspace"] = True
    if table.has_trailing_separators:
        options["index_col"] = False
    keeps_na = any(it.kind == "text" and it.looks_missing for it in table.columns)
    if keeps_na:
        options["keep_default_na"] = False
    steps = []
    for it in table.columns:
        cells = f"{name}[{quoted(it.name)}]"
        if keeps_na or set(it.gaps) - text_gaps:
            options.setdefault("na_values", {})[it.name] = sorted({"", *it.gaps})
        if it.kind == "date":
            steps.append(f"{cells} = pd.to_datetime({cells}.str.strip(), format={quoted(it.form)})")
        elif it.kind == "number" and not it.is_plain:
            other, then = digits(it)
            text = f'{cells}.str.replace({other_minus}, "-", regex=True)' if it.has_other_minus else cells
            steps.append(f'{cells} = pd.to_numeric({text}.str.replace({other}, "", regex=True){then and ".str" + then})')
        elif it.kind == "number" and table.has_total:
            steps.append(f"{cells} = pd.to_numeric({cells})")
        elif it.kind == "text" and it.is_padded:
            steps.append(f"{cells} = {cells}.str.strip()")
        elif not (it.kind == "text" and it.is_code):
            continue
        options.setdefault("dtype", {})[it.name] = "str"
    arguments = [quoted(table.path), *(f"{key}={value if type(value) is bool else quoted(value)}" for key, value in options.items())]
    load = f'{name} = pd.read_csv({", ".join(arguments)}).dropna(how="all")'
    return [load, *([f"{name} = {name}.iloc[:-1].copy()  # The last row is a total."] if table.has_total else []), *steps]

def without_pandas(table, name):
    lines = [
        f'with open({quoted(table.path)}, encoding="utf-8-sig", newline="") as file:',
        f"    lines = list(csv.reader(file, delimiter={quoted(table.separator)}, skipinitialspace=True))[{table.skipped + 1}:]",
        f"names = {quoted([it.name for it in table.columns])}",
        f"{name} = [{{key: cell.strip() or None for key, cell in zip(names, line + [''] * len(names))}} for line in lines if any(line)]",
        *([f"{name}.pop()  # The last row is a total."] if table.has_total else []),
    ]
    steps = []
    for it in table.columns:
        value = cell = f"row[{quoted(it.name)}]"
        if it.kind == "date":
            value = f'str(datetime.strptime({cell}, {quoted(it.form)}){"" if "%H" in it.form else ".date()"})'
        elif it.kind == "number":
            other, then = digits(it)
            text = f're.sub({other_minus}, "-", {cell})' if it.has_other_minus else cell
            text = text if it.is_plain else f're.sub({other}, "", {text}){then}'
            value = f"{'int' if it.is_whole and table.is_complete else 'float'}({text})"
        elif it.kind == "bool":
            value = f'{cell}.lower() == "true"'
        marks = sorted({gap.strip() for gap in it.gaps} - {""})
        if value != cell or marks:
            steps.append(f"    {cell} = None if {cell} in {[None, *marks]} else {value}")
    return lines + ([f"for row in {name}:", *steps] if steps else [])
`;
