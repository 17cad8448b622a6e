// The shapes of what the server sends and the browser stores. Only the type checker reads this.

/** 1 is Black, and 2 is White. */
type Colour = number;
/** A point, numbered row by row from the top left. The number after the last point is a pass. */
type Action = number;
type Properties = Record<string, string[] | undefined>;

interface SgfNode {
  /** The index of the parent node, or -1 for the root. */
  parent: number;
  properties: Properties;
  /** Whether the node only shows a review's better line, and so is not the user's own. */
  isEngines?: boolean;
}

interface GameData {
  nodes: SgfNode[];
  about: {
    name: string;
    size: number;
    komi: number;
    rules: string;
    handicap: number;
    black: string;
    white: string;
    black_rank: string;
    white_rank: string;
    result: string;
    date: string;
    /** The encoding of the game's file, if that was only guessed. */
    guess: string;
    /** Whether the main line came from a record, so that the user's moves cannot lengthen it. */
    is_record?: boolean;
  };
}

interface SavedGame {
  id: string;
  kind: "play" | "study";
  game: GameData;
  /** The fields of the form with which a game against Keima was started. */
  settings: Record<string, string>;
  /** The stones that the user has clicked at the count. */
  toggled: Action[];
  /** Whether the user has added a move, so that the game exists nowhere else. */
  isEdited: boolean;
  /** How many times the game has been saved. */
  revision: number;
  savedAt: number;
}

interface About {
  players: { name: string; sizes: number[] }[];
  /** The board size of the workspace's models. */
  size: number | null;
  levels: number;
  collections: string[];
  first_view: string;
  /** An id for this start of the server, if its command named one file. */
  opened: string;
  most_bytes: number;
}

interface OpenedFile {
  titles: string[];
  total: number;
  game?: GameData;
  fault?: string;
}

interface Position {
  /** The colour on each point, or 0. */
  stones: Colour[];
  /** The reason why a move is illegal, for each empty point where it is. */
  illegal: Record<Action, string | undefined>;
  to_move: Colour;
  is_over: boolean;
  captures: Record<Colour, number>;
}

interface Count {
  dead: Action[];
  owners: Colour[];
  /** The points that count for nobody because a border is open. */
  open: Action[];
  rows: [name: string, black: number, white: number][];
  result: string;
}

interface Choice {
  line: Action[];
  prior: number;
  win_rate: number;
  lead: number;
}

interface Figures {
  black_win_rate: number;
  black_lead: number;
  visits: number;
}

interface SearchReport extends Figures {
  moves: (Choice & { visits: number })[];
  black_ownership: number[];
  caveats: string[];
}

type ByAction = Record<Action, number>;

interface InsideReport extends SearchReport {
  policy: ByAction;
  values: ByAction;
  rollouts: ByAction;
  visit_counts: ByAction;
}

interface Mistake {
  /** The number of moves before the mistake. */
  turn: number;
  colour: Colour;
  played: Choice;
  best: Choice;
}

interface Review {
  points: (Figures & { turn: number })[];
  mistakes: Mistake[];
  caveats: string[];
  progress: number;
}

interface View {
  /** Show the view, or bring it up to date after the server or the page was away. */
  enter(): Promise<unknown>;
  leave(): void;
  /** Act on a key, and return whether it was one of the view's. */
  onKey(key: string): boolean;
}
