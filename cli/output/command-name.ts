// Works out the words with which the user would run the command again.

/** How the user would run us again. Under npm the command is on nobody's PATH. */
export const RULEKEEP: string = process.env.npm_execpath ? 'npx rulekeep' : 'rulekeep';
