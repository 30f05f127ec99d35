package cron_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/cron"
)

// spellings are what people type, and the same in plain cron.
var spellings = map[string]string{
	"0 3 * * 7":                  "0 3 * * 0",
	"0 3 * * 5-7":                "0 3 * * 0,5,6",
	"0 3 * * 0-7":                "0 3 * * *",
	"0 3 * * 1-7/2":              "0 3 * * 0,1,3,5",
	"0 3 * * 2-7/2":              "0 3 * * 2,4,6",
	"0 3 * * 3,7":                "0 3 * * 0,3",
	"0 3 * * */7":                "0 3 * * 0",
	"0 3 * * sun-sun":            "0 3 * * 0",
	"0 3 * * Sat-SUN":            "0 3 * * 0,6",
	"0 3 * JAN,September Monday": "0 3 * 1,9 1",
	"0 3 ? * tues,THURS":         "0 3 * * 2,4",
	"  00\t03  *\u00a0* * \r\n":  "0 3 * * *",
	"0 9, 10 * * *":              "0 9,10 * * *",
	" @Hourly ":                  "0 * * * *",
	"@EVERY \t1h 30m":            "@every 90m",
}

// mistakes are what is refused, and a part of the answer.
var mistakes = map[string]string{
	"":                           "needs 5 fields and has 0",
	"0 3 * *":                    "needs 5 fields and has 4",
	"0 0 3 * * *":                "no seconds or year",
	"TZ=UTC":                     "spec.timeZone",
	"TZ=UTC 0 3 * * *":           "spec.timeZone",
	" CRON_TZ=Asia/Tokyo @daily": "spec.timeZone",
	"0 0 30 2 *":                 `the month "2" has no day "30"`,
	"0 0 31 apr,jun *":           "never comes",
	", * * * *":                  `the minute ","`,
	"*/0 * * * *":                `the minute "*/0"`,
	"*-5 * * * *":                `the minute "*-5"`,
	"0 24 * * *":                 "use 0-23",
	"0 0 L * *":                  "use 1-31",
	"0 0 * ju *":                 "jan-dec",
	"0 0 * * 8":                  "use 0-7",
	"0 0 * * 5-7/0":              "the weekday",
	"0 0 * * fri-mon":            "rising ranges",
	"0 0 * * mon#2":              `the weekday "mon#2"`,
	"@reboot":                    "use @hourly",
	"@daily 3":                   "not a descriptor",
	"@every":                     "takes a duration",
	"@every 1d":                  "24h for a day",
	"@every 5s":                  "@every 1m or longer",
	"@every -1h":                 "@every 1m or longer",
	"@every 60.4s":               "write @every 1m0s",
	strings.Repeat("1,", 300):    "over 512 characters",
}

func TestParseReadsWhatPeopleType(t *testing.T) {
	for typed, plain := range spellings {
		got, want, slot := parse(t, typed, ""), parse(t, plain, ""), created
		for range 20 {
			if !got.Next(slot).Equal(want.Next(slot)) {
				t.Fatalf("%q after %s: got %s, want %s", typed, slot, got.Next(slot), want.Next(slot))
			}
			slot = want.Next(slot)
		}
	}
}

func TestParseSaysWhatToCorrect(t *testing.T) {
	for typed, want := range mistakes {
		if _, err := cron.Parse(typed, time.UTC, created); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", typed, err, want)
		}
	}
}

func TestZone(t *testing.T) {
	for typed, want := range map[string]string{"": "UTC", "utc": "UTC", "\tEurope/Berlin\t": "Europe/Berlin", "america/new_york": "America/New_York"} {
		if got := zoneOf(t, typed).String(); !strings.EqualFold(got, want) {
			t.Errorf("%q: got %s, want %s", typed, got, want)
		}
	}
	for _, typed := range []string{"Local", "local", "localtime", "Mars/Olympus", "Europe", "+02:00", "../UTC"} {
		if _, err := cron.Zone(typed); err == nil || !strings.Contains(err.Error(), "use an IANA name") {
			t.Errorf("%q: got %v, want an error that asks for an IANA name", typed, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seeds := range []map[string]string{spellings, mistakes} {
		for expression := range seeds {
			f.Add(expression)
		}
	}
	berlin, err := cron.Zone("Europe/Berlin")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		schedule, err := cron.Parse(expression, berlin, created)
		if err != nil {
			if !strings.Contains(err.Error(), "; ") {
				t.Fatalf("%q gives no next step", err)
			}
			return
		}
		first := schedule.Next(created)
		second := schedule.Next(first)
		if !first.After(created) || second.Sub(first) < time.Minute {
			t.Fatalf("the slots after %s are %s and %s", created, first, second)
		}
		if latest := schedule.Latest(created, second.Add(-time.Second)); !latest.Equal(first) {
			t.Fatalf("the latest slot before %s is %s, want %s", second, latest, first)
		}
	})
}
