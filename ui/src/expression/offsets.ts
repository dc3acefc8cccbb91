/** The backend counts characters, and the editor counts UTF-16 units. */

export const toUnits = (text: string, characters: number): number => [...text].slice(0, characters).join("").length;
export const toCharacters = (text: string, units: number): number => [...text.slice(0, units)].length;
