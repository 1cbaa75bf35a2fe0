package classify

import "time"

// Limits on a call. None of them lets content go unread.
const (
	maxContent         = 1 << 29 // bytes; more is an error
	maxFindingsPerRule = 3
	maxEncodingDepth   = 4       // layers of base64; what lies deeper is opaque
	minOpaqueBase64    = 512     // shorter binary of no known format is a hash or a nonce
	maxPooledBuffer    = 4 << 20 // larger buffers are left to the collector
)

// How far a rule looks from its trigger, in bytes. Because each is a constant,
// a scan is linear in its input.
const (
	maxKey          = 48
	maxValue        = 200
	maxShape        = 34
	maxFirstCell    = 64
	maxRow          = 2048
	maxSecret       = 2048
	maxSentence     = 320
	maxNote         = 500
	maxDeclaration  = 1024
	maxTermWord     = 56 // each word of a term is shorter
	maxPhraseWords  = 8
	maxColumns      = 128
	maxEvidence     = 24 // terms that a passage or a record remembers
	cueReach        = 40
	readingReach    = 20
	partyReach      = 80
	ownerReach      = 22
	loginReach      = 100
	vendorReach     = 64
	addressReach    = 120
	codeReach       = 600
	passageReach    = 900
	subjectReach    = 300
	recordReach     = 700
	contextHalfLife = 300
)

// threshold is the score at which a record's or an address's evidence becomes a
// finding. All weights in the lexicon are on this scale.
const threshold = 8

// minNote is about five words. Fewer bytes are a title, a name or a search.
const minNote = 28

// maxJudged is how many strings, and how many objects, the model reads in one text.
const maxJudged = 16

// Limits and defaults of the external analyzer.
const (
	defaultAnalyzerTimeout = 5 * time.Second
	defaultAnalyzerScore   = 0.5
	maxAnalyzerReply       = 16 << 20
)
