package wrangle

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func timesFile(reading Reading, times ...string) trial {
	return trial{name: "a.csv", content: "time|k\n" + strings.Join(times, "|k\n") + "|k\n", reading: reading}
}

func TestUsualTimesNeedNoFormat(t *testing.T) {
	for want, times := range map[string][]string{
		"2024-03-14T15:04:05Z": {
			"2024-03-14T15:04:05Z", "2024-03-14 15:04:05", "2024-03-14T20:34:05+05:30", "2024-03-14T10:04:05-0500", "2024-03-14 16:04:05+01",
			"2024-03-14 15:04:05 UTC", "2024-03-14 16:04:05 +0100 CET", "20240314T150405Z", "2024/03/14 15:04:05", "14.03.2024 15:04:05",
			"14 Mar 2024 15:04:05", "March 14, 2024 3:04:05 pm", "Thu, 14 Mar 2024 15:04:05 GMT", "14/Mar/2024:16:04:05 +0100",
			"Thu Mar 14 2024 16:04:05 GMT+0100 (Central European Standard Time)", "Thu Mar 14 15:04:05 +0000 2024",
			"2024-03-14T16:04:05+01:00[Europe/Oslo]",
			"1710428645", "1710428645000", "1710428645000000", "1710428645000000000", "1.710428645e9", "20240314150405",
		},
		"2024-03-14T15:04:05.123Z": {"2024-03-14T15:04:05.123000999Z", "1710428645.123", "1710428645123", "20240314150405123"},
		"2024-03-14T00:00:00Z":     {"2024-03-14", "20240314", "20240314.0", "14-Mar-24", "Mar 14, 2024", "2024-3-14"},
	} {
		out := timesFile(Reading{}, times...).must(t)
		require.Empty(t, out.rejects)
		for _, got := range out.column("time") {
			require.Equal(t, want, got)
		}
	}
}

func TestTimeFormats(t *testing.T) {
	for _, c := range [][3]string{
		{"%d%m%Y-%H%M", "01022024-1030", "2024-02-01T10:30:00Z"},
		{"%Y-%d-%m", "2024-01-02", "2024-02-01T00:00:00Z"},
		{"%m/%d/%Y %I:%M:%S.%f %p", "2/1/2024 1:30:00.5 PM", "2024-02-01T13:30:00.5Z"},
		{"%d.%m.%Y %H:%M %z", "01.02.2024 11:30 +01:00", "2024-02-01T10:30:00Z"},
		{"dd.MM.yyyy HH:mm", "01.02.2024 10:30", "2024-02-01T10:30:00Z"},
		{"yyyyMMddHHmmssSSS", "20240201103000123", "2024-02-01T10:30:00.123Z"},
		{"2006_01_02", "2024_02_01", "2024-02-01T00:00:00Z"},
		{"mdy", "02/01/2024", "2024-02-01T00:00:00Z"},
		{"dmy", "01/02/24", "2024-02-01T00:00:00Z"},
		{"excel", "45323.4375", "2024-02-01T10:30:00Z"},
		{"days", "19754", "2024-02-01T00:00:00Z"},
		{"seconds", "-86400.5", "1969-12-30T23:59:59.5Z"},
	} {
		require.Equal(t, c[2:], timesFile(Reading{TimeFormat: c[0]}, c[1]).must(t).column("time"), c[0])
	}
	require.ErrorContains(t, Reading{TimeFormat: "%H:%M"}.Check(), "does not describe a date")
}

func TestZonelessTimesAreInTheGivenZone(t *testing.T) {
	out := timesFile(Reading{Zone: "Europe/Oslo"}, "2024-01-15 12:00", "15 Jul 2024 12:00", "2024-08-01T12:00:00Z", "1725192000").must(t)
	require.Equal(t, []string{"2024-01-15T11:00:00Z", "2024-07-15T10:00:00Z", "2024-08-01T12:00:00Z", "2024-09-01T12:00:00Z"}, out.column("time"))
}

func TestDayAndMonthOrderComesFromTheWholeFile(t *testing.T) {
	early := strings.Fields(strings.Repeat("01/02/2024 ", 100_000))
	require.Equal(t, "2024-02-01T00:00:00Z", timesFile(Reading{}, append(early, "13/02/2024")...).must(t).rows[0]["time"])
	require.Equal(t, "2024-01-02T00:00:00Z", timesFile(Reading{}, append(early, "02/13/2024")...).must(t).rows[0]["time"])
	require.Len(t, timesFile(Reading{}, "01/01/2024").must(t).rows, 1)
	_, err := timesFile(Reading{}, "01/02/2024").run(t)
	require.ErrorContains(t, err, "--time-format dmy")
	_, err = timesFile(Reading{}, "13/02/2024", "02/13/2024").run(t)
	require.ErrorContains(t, err, "on line 3")
}

func TestMissingAndAbsurdTimesAreSetAside(t *testing.T) {
	bad := []string{
		"", "0", "-1", "1970-01-01T00:00:00Z", "1969-12-31 19:00:00", "0001-01-01T00:00:00Z", "+10500-01-01T00:00:00Z", "9999-12-31",
		"269201318400", "99999999999999999999", "1e400", "45323", "2024-02-30", "2024-03-14 15:04:05 PST", "soon",
		"2024-03-14 15:04:05 (PST)", "2024-03-14T15:04:05[Europe/Oslo]", "3/14/2024 3:04 PM (GMT-05:00)", "24-03-14 10:00:00",
	}
	out := timesFile(Reading{}, append(bad, "2024-01-01")...).must(t)
	require.Equal(t, []string{"2024-01-01T00:00:00Z"}, out.column("time"))
	require.Len(t, out.rejects, len(bad))
}
