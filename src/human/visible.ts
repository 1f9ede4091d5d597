/** Control, format and other invisible characters, and spaces that look like the ordinary one. */
const hidden = /(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** Escapes each invisible character, such as `\u202e`, in a text that a person is asked to approve. */
export function escapeInvisible(text: string): string {
  return text.replace(hidden, (character) => {
    const code = (character.codePointAt(0) as number).toString(16);
    return code.length > 4 ? `\\u{${code}}` : `\\u${code.padStart(4, "0")}`;
  });
}
