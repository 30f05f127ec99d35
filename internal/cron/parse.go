package cron

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	robfig "github.com/robfig/cron/v3"
)

// maxLength is the longest expression, as in the Schedule's CRD.
const maxLength = 512

// field is one of an expression's five.
type field struct{ name, values string }

var layout = [...]field{
	{"minute", "0-59"},
	{"hour", "0-23"},
	{"day of the month", "1-31"},
	{"month", "1-12 or jan-dec"},
	{"weekday", "0-7 or sun-sat"},
}

var (
	zonePrefix = regexp.MustCompile(`tz\s*=`)
	word       = regexp.MustCompile(`[a-z]+`)
	// listItem is stricter than robfig, which reads *-5 as * and a lone comma as never.
	listItem = regexp.MustCompile(`^([*?]|\d+(-\d+)?)(/\d+)?$`)
	// toSunday is a weekday range that ends on Sunday, or a lone 7.
	toSunday = regexp.MustCompile(`^(?:0?([0-7])-0?7|0?([1-6])-0?0|0?(7))(?:/([1-9]\d?))?$`)
)

// Parse reads five cron fields, a descriptor such as @hourly, or @every and a duration,
// which counts from origin. Case and spacing do not matter. An error says how to
// correct the expression, and a schedule that would never fire is one.
func Parse(expression string, zone *time.Location, origin time.Time) (*Schedule, error) {
	if len(expression) > maxLength {
		return nil, fmt.Errorf("it is over %d characters long; use ranges such as 1-5 and steps such as */10", maxLength)
	}
	expression = strings.ToLower(expression)
	if zonePrefix.MatchString(expression) {
		return nil, errors.New("it cannot hold TZ= or CRON_TZ=; give the time zone on its own, in spec.timeZone or --time-zone")
	}
	words := strings.Fields(expression)
	schedule := &Schedule{zone: zone, origin: origin}
	var err error
	switch {
	case len(words) > 0 && words[0] == "@every":
		schedule.interval, err = parseInterval(strings.Join(words[1:], ""))
	case len(words) > 0 && strings.HasPrefix(words[0], "@"):
		schedule.fields, err = parseDescriptor(strings.Join(words, " "))
	default:
		schedule.fields, err = parseFields(words)
	}
	if err != nil {
		return nil, err
	}
	return schedule, nil
}

func parseInterval(text string) (time.Duration, error) {
	interval, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("@every takes a duration in h, m and s, not %q; write @every 90m, or @every 24h for a day", text)
	case interval < time.Minute:
		return 0, fmt.Errorf("@every %s is more often than once a minute; write @every 1m or longer", interval)
	case interval%time.Second != 0:
		return 0, fmt.Errorf("@every %s is not whole seconds; write @every %s", interval, interval.Round(time.Second))
	}
	return interval, nil
}

func parseDescriptor(text string) (*robfig.SpecSchedule, error) {
	fields, err := compile(text)
	if err != nil {
		return nil, fmt.Errorf("%q is not a descriptor; use @hourly, @daily, @weekly, @monthly, @yearly, or @every and a duration", text)
	}
	return fields, nil
}

func parseFields(words []string) (*robfig.SpecSchedule, error) {
	if len(words) > len(layout) {
		words = strings.Fields(strings.ReplaceAll(strings.Join(words, " "), ", ", ","))
	}
	if len(words) != len(layout) {
		return nil, fmt.Errorf("it needs 5 fields and has %d; write minute, hour, day of the month, month and weekday, "+
			`with no seconds or year, such as "30 2 * * *"`, len(words))
	}
	plain := slices.Clone(words)
	plain[3] = numbered(words[3], time.January, time.December)
	plain[4] = sundayAsZero(numbered(words[4], time.Sunday, time.Saturday))
	for i, f := range layout {
		if !valid(i, plain[i]) {
			return nil, fmt.Errorf("the %s %q is not understood; use %s, or *, in lists (a,b), rising ranges (a-b) and steps (*/n)",
				f.name, words[i], f.values)
		}
	}
	fields, err := compile(strings.Join(plain, " "))
	if err != nil {
		return nil, err
	}
	// Any five years of this century hold every date, 29 February too.
	if fields.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("it never comes, as the month %q has no day %q; pick a date that exists", words[3], words[2])
	}
	return fields, nil
}

// valid tries one field alone, as robfig's errors do not say which is wrong.
func valid(position int, text string) bool {
	for item := range strings.SplitSeq(text, ",") {
		if !listItem.MatchString(item) {
			return false
		}
	}
	alone := slices.Repeat([]string{"*"}, len(layout))
	alone[position] = text
	_, err := compile(strings.Join(alone, " "))
	return err == nil
}

func compile(text string) (*robfig.SpecSchedule, error) {
	parsed, err := robfig.ParseStandard(text)
	if err != nil {
		return nil, err
	}
	fields, ok := parsed.(*robfig.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("%q has no fields", text)
	}
	fields.Location = time.UTC
	return fields, nil
}

// numbered replaces the names of months or weekdays, whole or cut to three letters or more.
func numbered[T interface {
	~int
	fmt.Stringer
}](text string, first, last T) string {
	return word.ReplaceAllStringFunc(text, func(name string) string {
		for value := first; value <= last && len(name) >= 3; value++ {
			if strings.HasPrefix(strings.ToLower(value.String()), name) {
				return strconv.Itoa(int(value))
			}
		}
		return name
	})
}

// sundayAsZero spells out the ranges that end on Sunday, which robfig knows only as 0.
func sundayAsZero(weekdays string) string {
	var items []string
	for item := range strings.SplitSeq(weekdays, ",") {
		match := toSunday.FindStringSubmatch(item)
		if match == nil {
			items = append(items, item)
			continue
		}
		first, _ := strconv.Atoi(match[1] + match[2] + match[3])
		step, _ := strconv.Atoi(match[4])
		for day := first; day <= 7; day += max(step, 1) {
			items = append(items, strconv.Itoa(day%7))
		}
	}
	return strings.Join(items, ",")
}
