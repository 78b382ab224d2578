package metrics

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
)

func registryOf(source Source) *Registry {
	cfg := config.Default()
	cfg.Telemetry.DisableHostname, cfg.Telemetry.FilterDefault, cfg.Telemetry.PrefixFilter = true, false, []string{"+test.", "+test.off", "-test.off"}
	return NewRegistry(cfg, source)
}

func TestQuantilesAndRatesForgetThePast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var timer Timer
		var total, gathered float64
		r := registryOf(func(_ context.Context, b *Batch) {
			gathered++
			b.Timer("test.wait", &timer)
			b.Counter("test.done", total)
			b.Gauge("test.off", 1)
		})
		timer.Observe(time.Hour)
		total = 7
		time.Sleep(time.Minute)
		r.Read()
		for i := range 100 {
			timer.Observe(time.Duration(i+1) * time.Millisecond)
		}
		total += 120
		if r.Read(); gathered != 1 {
			t.Errorf("two reads in one interval gathered %v times", gathered)
		}
		time.Sleep(time.Minute)

		var text strings.Builder
		assert.NoError(t, r.Read().WritePrometheus(&text))
		const want = `# TYPE test_done counter
test_done 127
# TYPE test_wait summary
test_wait{quantile="0.5"} 50
test_wait{quantile="0.9"} 90
test_wait{quantile="0.99"} 99
test_wait_sum 3.60505e+06
test_wait_count 101
`
		if text.String() != want {
			t.Errorf("got:\n%swant:\n%s", &text, want)
		}
		summary := r.Read().Summary()
		if done, wait := summary.Counters[0], summary.Samples[0]; done.Sum != 120 || done.Rate != 2 || wait.Count != 100 || wait.Max != 100 || wait.Mean != 50.5 {
			t.Errorf("got %+v and %+v", done, wait)
		}
	})
}

func TestStatsdGetsEachStepOnceAndNoLabelBreaksALine(t *testing.T) {
	one := series{name: "n", kind: counter, labels: Labels("job", "a|b:c,d\ne"), value: 5}
	before := (&Reading{series: []series{one}}).totals()
	if lines := new(sink).lines(one, nil, before); lines != nil {
		t.Errorf("an unchanged counter sent %q", lines)
	}
	one.value = 8
	got := slices.Concat(new(sink).lines(one, nil, before), (&sink{tagged: true}).lines(one, nil, before),
		new(sink).lines(series{name: "t", kind: summary, count: 4, recent: []float64{2}}, nil, before))
	if want := []string{"n.a_b_c,d_e:3|c\n", "n:3|c|#job:a_b_c_d_e\n", "t:2|ms|@0.25\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
