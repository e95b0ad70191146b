package schema

import "time"

// The limits on input. docs/loading.md states them for users.
const (
	// MaxRecordBytes bounds one record after decompression, and with it the memory that a file without line ends can take.
	MaxRecordBytes = 16 << 20
	// MaxSkippedBytes is how much of a longer record is read in search of its end, before the file is refused.
	MaxSkippedBytes = 1 << 30
	// MaxZstdWindow bounds the memory that a zstd file can ask for. The zstd program has the same default.
	MaxZstdWindow = 128 << 20
	// MaxParquetPageBytes bounds the memory that a Parquet file can ask for. DuckDB writes pages of 100 MB.
	MaxParquetPageBytes = 1 << 30
	// MaxNameBytes bounds a column's name, which every file and manifest repeats. A longer field goes to _extra.
	MaxNameBytes = 255
	// MaxYearsAhead is how far in the future a file's row may lie. Later times come from broken clocks.
	MaxYearsAhead = 10
	// MaxDepth bounds the nesting of a record, and with it the parser's stack.
	MaxDepth = 64
	// MaxColumns bounds a table's width, since every file and manifest lists every column. Further fields go to _extra.
	MaxColumns = 1000
	// MaxIndexed is how many attributes get sketches by default. Each costs up to 8 bytes a row.
	MaxIndexed = 8
	// MaxIndexedValues is how many values an attribute may show in a sample and still get sketches by default.
	MaxIndexedValues = 256
	// MaxIndexedByUse is how many attributes may have sketches once those that audiences use are added.
	MaxIndexedByUse = 2 * MaxIndexed
	// MinSampledRows is the size from which a table gets a user sample. A scan of fewer rows is quick enough.
	MinSampledRows = 1_000_000
)

// The limits on live events.
const (
	// MaxEventBytes bounds one tracking message. It is Segment's limit, which its SDKs keep to.
	MaxEventBytes = 32 << 10
	// MaxBodyBytes bounds any other request, before and after decompression. It is RudderStack's limit; Segment's is lower.
	MaxBodyBytes = 4000 << 10
	// MaxBatchEvents bounds a batch, since even an empty message becomes a full row. Segment allows 2,500.
	MaxBatchEvents = 10_000
	// MaxBodyRows bounds the rows of any other request. They share a commit, and each takes far more memory than its
	// text. Only rows of under 20 bytes can reach it.
	MaxBodyRows = 200_000
	// MaxSharedBytes bounds a batch's context times its messages, since each row gets a copy.
	MaxSharedBytes = 16 << 20
	// MaxUserAgentBytes is how much of that header is kept, for the same reason.
	MaxUserAgentBytes = 512
	// MaxDailyColumns is how many columns one app's write keys may add to a table in a day. Such a key is public, and
	// must not use up MaxColumns at once. Further fields go to _extra.
	MaxDailyColumns = 300
	// MaxDailyPartitions is how many days, other than recent ones, they may write to in a day, since each costs a file
	// in every commit. It lets a year of history in. Further events are filed under their receive time.
	MaxDailyPartitions = 400
	// RecentDays is how late an event may be without counting as history. Phones that were offline send such events.
	RecentDays = 7
	// RetryWindow is how long a message's id is remembered. SDKs give up sooner.
	RetryWindow = 7 * 24 * time.Hour
	// MaxHourlyOptOuts is how many browsers a collector adds to the suppression list in an hour, and
	// MaxHourlyNetworkOptOuts how many of one network. Anyone can ask for ids, and the list is kept in memory.
	MaxHourlyOptOuts        = 20_000
	MaxHourlyNetworkOptOuts = 200
	// MaxOpenRequests bounds the requests that wait for the stream. More get 429, so a slow stream cannot fill memory.
	MaxOpenRequests = 5000
	// MaxOpenBytes bounds their bodies together. The stream holds up to two more copies while it commits.
	MaxOpenBytes = 64 << 20
	// MaxConnections bounds the sockets, each of which has a goroutine and buffers. It leaves room to say 429.
	MaxConnections = 4 * MaxOpenRequests
	// MaxHeaderBytes bounds a request's line and headers, and so a pixel's event. Each connection has such a buffer.
	MaxHeaderBytes = 8 << 10
)

// The limits on audiences. docs/audiences.md states them for users.
const (
	// MaxCriteria bounds the reads that one definition can ask for, with its saved audiences and steps.
	MaxCriteria = 1000
	// MaxLevels bounds the nesting of a definition, and with it the stack.
	MaxLevels = 64
	// MaxParts bounds a breakdown. It holds the days of two years.
	MaxParts = 1000
	// MaxCohorts bounds a retention grid, which grows with their square. It holds the weeks of two years.
	MaxCohorts = 120
	// HistoryPoints is how many periods the size over time goes back. Each is a question of its own.
	HistoryPoints = 30
	// AudienceCacheBytes bounds the sketches and answers that a process keeps. Each query process of a server has its own.
	AudienceCacheBytes = 64 << 20
)

// The limits on jobs. docs/definitions/jobs.md states them for users.
const (
	// MaxJobCount bounds a job's cores and retries.
	MaxJobCount = 1000
	// MaxJobLogBytes is how much of the end of an interval's log is kept, and JobLogAge for how long.
	MaxJobLogBytes = 256 << 10
	JobLogAge      = 30 * 24 * time.Hour
	// MaxJobIntervals bounds a backfill, or how far back a job starts. It holds eleven years of hours.
	MaxJobIntervals = 100_000
)

// MaxRollups bounds the rollups of one table. Each is refreshed by itself, and a query weighs all that could serve it.
const MaxRollups = 100

// The limits on views and dashboards. docs/pages.md states them for users.
const (
	// MaxViewMeasures and MaxViewLists bound the work of one redraw.
	MaxViewMeasures = 12
	MaxViewLists    = 24
	// MaxViewFilters and MaxFilterValues bound a query's text.
	MaxViewFilters  = 50
	MaxFilterValues = 1000
	// MaxListValues bounds a top list. SQL gives more.
	MaxListValues = 1000
	// MaxSeriesPoints holds the minutes of two weeks, and the hours of two years.
	MaxSeriesPoints = 25_000
	// MaxDashboardViews bounds the queries of one dashboard.
	MaxDashboardViews = 50
	// MaxTitleLength bounds the name of a dashboard or of a saved view, in characters.
	MaxTitleLength = 200
)

// The limits on exports and on the doctor. docs/sql/export.md and docs/operating/doctor.md state them for users.
const (
	// MaxExportFolders bounds the folders of one exported day. Each is a file, and a request for every reader.
	MaxExportFolders = 10_000
	// MaxExaminedFiles is how many files of a folder the doctor opens, and MaxExaminedBytes how much it reads of them
	// together. Names and sizes are judged for all.
	MaxExaminedFiles = 1000
	MaxExaminedBytes = 128 << 20
	// MaxDDLBytes bounds a file of DDL. Athena takes 256 KiB in a statement.
	MaxDDLBytes = 64 << 20
)

// MaxSessions is how many browsers may be signed in with one key. One more ends the oldest session.
const MaxSessions = 10_000
