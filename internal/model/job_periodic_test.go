package model

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
)

// In 2027 Berlin's clocks go from 02:00 to 03:00 on 28 March, and from 03:00 back to 02:00 on 31 October.
func TestPeriodicNext(t *testing.T) {
	for _, tc := range []struct{ name, crons, after, want string }{
		{"skipped time", "30 2 * * *", "2027-03-27T12:00:00+01:00", "03-28 03:00+02, 03-29 02:30+02"},
		{"skipped times launch once", "0,30 2,3 * * *", "2027-03-28T01:59:59+01:00", "03-28 03:00+02, 03-28 03:30+02, 03-29 02:00+02"},
		{"repeated time", "30 2 * * *", "2027-10-30T12:00:00+02:00", "10-31 02:30+02, 11-01 02:30+01"},
		{"asked within the repeated hour", "30 2 * * *", "2027-10-31T02:10:00+01:00", "11-01 02:30+01"},
		{"just after the repeated hour", "0 */3 * * *", "2027-10-31T01:00:00+02:00", "10-31 03:00+01, 10-31 06:00+01"},
		{"hourly in spring", "30 * * * *", "2027-03-28T01:00:00+01:00", "03-28 01:30+01, 03-28 03:30+02"},
		{"hourly in autumn", "@hourly", "2027-10-31T01:30:00+02:00", "10-31 02:00+02, 10-31 02:00+01, 10-31 03:00+01"},
		{"with seconds", "0 30 * * * * *", "2027-10-31T02:00:00+02:00", "10-31 02:30+02, 10-31 02:30+01"},
		{"earliest of several", "0 9 * * *|0 7 * * *", "2027-06-01T00:00:00Z", "06-01 07:00+02, 06-01 09:00+02"},
		{"across leap years", "0 12 1 7 * 2045", "2040-12-31T10:00:00Z", "07-01 12:00+02, never"},
		{"no such day", "0 0 30 2 *", "2027-01-01T00:00:00Z", "never"},
	} {
		at, err := time.Parse(time.RFC3339, tc.after)
		assert.NoError(t, err)
		periodic := Periodic{Specs: strings.Split(tc.crons, "|"), TimeZone: "Europe/Berlin"}
		var launches []string
		for range strings.SplitSeq(tc.want, ",") {
			if at = periodic.Next(at); at.IsZero() {
				launches = append(launches, "never")
			} else {
				launches = append(launches, at.Format("01-02 15:04-07"))
			}
		}
		assert.Equal(t, tc.name, strings.Join(launches, ", "), tc.want)
	}
	disabled := Periodic{Spec: "@daily", Enabled: new(false)}
	assert.Equal(t, "disabled", disabled.Next(time.Now()), time.Time{})
}
