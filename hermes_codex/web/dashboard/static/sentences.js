// Words the bridge's own sentences again, by their codes. Verbatim text, such as an agent's, is never touched.

export const PARTS = Symbol("parts");
const FIELD = /\{(#?)(\w+)\}/g; // {#files} is the number alone, of a count such as "3 files"

/** Return a reply with its tree of parts handed out: whatever holds a text gets that text's parts, under PARTS. */
export function withParts(reply) {
  const handOut = (holder, tree) => {
    for (const [key, inner] of Object.entries(tree)) {
      if (Array.isArray(inner)) (holder[PARTS] ??= {})[key] = inner;
      else handOut(holder[key], inner);
    }
  };
  const { worded = {}, ...plain } = reply;
  handOut(plain, worded);
  return plain;
}

/** Return the parts of `holder[key]`. Any that an earlier version of that text left behind do not count. */
export function partsOf(holder, key) {
  const parts = holder[PARTS]?.[key];
  return parts && parts.map((part) => part.text ?? part).join("") === holder[key] ? parts : [holder[key]];
}

/** Return `holder[key]`, with each note that `wordings` can word. Any other stays in English. */
export function reword(holder, key, wordings) {
  const word = (part) => {
    if (!part?.code) return part;
    if (!Object.hasOwn(wordings, part.code)) return part.text;
    const { fields } = withParts(part);
    const fits = [...wordings[part.code].matchAll(FIELD)].every(([, , name]) => Object.hasOwn(fields, name));
    const fill = (_, isCount, name) => (isCount ? fields[name].split(" ")[0] : reword(fields, name, wordings));
    return fits ? wordings[part.code].replace(FIELD, fill) : part.text;
  };
  const parts = partsOf(holder, key);
  const words = parts.map(word);
  const isNeedless = (place) => parts[place] === " " && parts[place - 1]?.code && /[。：]$/.test(words[place - 1]);
  return words.filter((_, place) => !isNeedless(place)).join(""); // Chinese has no space between sentences
}
