package schema

// MaxSessions is how many browsers may be signed in with one key. One more ends the oldest session.
const MaxSessions = 10_000
