// Words what a store has lost, for the commands that hold it against its account.

/** For the commands that hold a store against its account. */
export const NO_ACCOUNT =
  'COULD NOT BE CHECKED: the store\'s account is gone, so a loss would not be seen; "rulekeep check --repair" begins a new one';

export const HOW_TO_MEND = 'run "rulekeep check --repair --source BACKUP_OR_RELAY"';
