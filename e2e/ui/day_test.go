//go:build linux

package ui_test

import (
	"fmt"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func shop(release int) string {
	return fmt.Sprintf(`job "shop" {
  ui {
    description = "Sells things"
    link {
      label = "Runbook"
      url   = "https://wiki.example.com/shop"
    }
  }
  group "web" {
    count = 2
    update {
      canary           = 1
      min_healthy_time = "100ms"
    }
    migrate {
      min_healthy_time = "100ms"
    }
    network {
      port "http" {}
    }
    service {
      name     = "till"
      provider = "nomad"
      port     = "http"
    }
    task "server" {
      driver = "raw_exec"
      env {
        RELEASE = "%d"
      }
      config {
        command = "/bin/sh"
        args    = ["local/run.sh"]
      }
      action "greet" {
        command = "/bin/sh"
        args    = ["-c", "echo greetings from release $RELEASE"]
      }
      template {
        destination = "local/run.sh"
        data        = <<-EOT
          trap 'echo got a hangup' HUP
          printf '\033[31mrelease\033[0m %%s <b>is up</b>\n' "$RELEASE"
          echo a warning >&2
          while true; do sleep 1 & wait; done
        EOT
      }
      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
`, release)
}

// A day runs its steps in order in one browser, each on what the ones before have left.
type day struct {
	site
	*browser
}

func TestDroverAnOperatorsDayInABrowser(t *testing.T) {
	s := startSite(t, `ui {
		label { text = "<staging>", background_color = "rebeccapurple" }
		consul { ui_url = "https://consul.example.com/ui" }
	}
	audit { enabled = true }`, "n1", "n2")
	d := day{s, newBrowser(t, s.URL)}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"sign in", d.signIn},
		{"run a job", d.runJob},
		{"edit, promote, revert and scale", d.changeJob},
		{"logs, files and use", d.lookInside},
		{"terminal", d.useTerminal},
		{"search and drain", d.drainNode},
		{"markup is text", d.showMarkup},
		{"troubles", d.showTroubles},
		{"launch and dispatch", d.launch},
		{"variables", d.editVariables},
		{"quotas, dependencies and the audit log", d.seeRules},
		{"every page", d.visitAll},
		{"a busy cluster", d.stayCalm},
		{"a lesser token", d.useLesserToken},
		{"stop, start and purge", d.stopJob},
		{"an outage", d.loseServer},
	} {
		passed := false
		s.Case(step.name, func(t *testing.T) {
			d.t = t
			step.run(t)
			d.check()
			passed = !t.Failed()
		})
		if !passed {
			return
		}
	}
}

func (d day) job(t *testing.T) *api.Job { return h.ReadJob(t, d.Cluster, "shop") }

// settled waits until n allocations run, all of the job's current version, and returns one.
func (d day) settled(t *testing.T, n int) *api.AllocationListStub {
	var allocs []*api.AllocationListStub
	h.Eventually(t, func() error {
		allocs = d.WaitAllocs("shop", "running", n)
		for _, alloc := range allocs {
			if alloc.JobVersion != *d.job(t).Version || alloc.DesiredStatus != "run" {
				return fmt.Errorf("%s is of version %d, and is to %s", alloc.Name, alloc.JobVersion, alloc.DesiredStatus)
			}
		}
		return nil
	})
	return allocs[0]
}

func (d day) signIn(t *testing.T) {
	d.open("/")
	d.expectRefusal("/v1/acl/token/self")
	d.fill("input[name=secret]", "3f0c8a52-7d41-4b6e-9a13-c5e27d90b184")
	d.press(kb.Enter)
	d.see("The cluster knows no such token")
	d.fill("input[name=secret]", d.root)
	d.press(kb.Enter)
	d.see("Nothing needs attention", "No jobs yet", "drover import", "2 ready", "<staging>", "Bootstrap Token")
	h.Equal(t, "links to Consul", d.count(`aside a[href="https://consul.example.com/ui"]`), 1)

	d.click("Bootstrap Token")
	d.click("Sign out")
	d.seeIn("h1", "Sign in")
	out := h.CLI(t, d.Cluster, 0, "ui", "-token", d.root, "-authenticate", "-show-url")
	d.open(strings.TrimPrefix(strings.TrimSpace(out), "URL for web UI: "+d.URL))
	d.see("Nothing needs attention")
	h.Equal(t, "the address", evaluate[string](d.browser, `() => location.href`), d.URL+"/ui/")
}

func (d day) runJob(t *testing.T) {
	d.click("Run a job")
	d.expectRefusal("/v1/jobs/parse")
	d.fill("textarea[name=job]", "job")
	d.press(` "shop" {` + kb.Enter + `  grup "web" {}` + kb.Enter + "}")
	d.click("Plan")
	d.seeIn(".callout.bad", "grup")
	d.seeIn(".editor mark", "2")

	d.fill("textarea[name=job]", shop(1))
	d.click("Plan")
	d.see("Plan: create shop", "create 2", "Everything fits")
	h.Equal(t, "allocations after a plan", len(h.AllocsOf(t, d.Cluster, "shop")), 0)
	d.click("Run")
	d.seeIn(".heading", "shop running", "Sells things", "Runbook")
	d.see("2/2")
	d.click("Definition")
	d.seeIn("pre", `RELEASE = "1"`)
}

func (d day) changeJob(t *testing.T) {
	edit := func(release int) {
		d.click("Edit")
		d.fill("textarea[name=job]", shop(release))
		d.click("Plan")
		d.seeIn(".diff", fmt.Sprintf("→ %d", release))
	}
	edit(2)
	d.click("Run")
	d.see("Rollout of version 1", "1 of 1 canaries healthy", "2/2 +1")
	d.click("What it changes")
	d.seeIn(".diff", "Env[RELEASE]: 1 → 2")
	d.click("Pause")
	d.seeIn(".heading", "paused")
	d.click("Resume")
	d.seeIn(".heading", "canary")
	d.click("Promote")
	d.confirm("Promote")
	d.seeIn(".heading", "running")
	d.settled(t, 2)

	// What runs is what was planned, or nothing.
	edit(3)
	d.fill("textarea[name=job]", strings.Replace(shop(3), "a warning", "a word", 1))
	d.click("Plan")
	d.seeIn(".diff", "− echo a warning >&2 + echo a word >&2 while true")
	h.Equal(t, "how far the editor's text is from its colours", evaluate[int](d.browser, `() => {
		const typed = document.querySelector("textarea[name=job]");
		return typed.scrollHeight - typed.previousSibling.offsetHeight;
	}`), 0)
	d.Submit(shop(4))
	d.expectRefusal("/v1/jobs?")
	d.click("Run")
	d.seeIn(".callout.bad", "index")
	h.Equal(t, "the release", d.job(t).TaskGroups[0].Tasks[0].Env["RELEASE"], "4")

	d.click("shop")
	d.click("Fail")
	d.confirm("Fail the rollout")
	d.seeIn(".heading", "degraded")
	d.click("Versions")
	d.seeIn(".diff", "Env[RELEASE]: 1 → 2", "Env[RELEASE]: 2 → 4")
	d.click("Revert to version 1")
	d.seeIn("dialog", "4 → 2")
	d.confirm("Revert")
	h.Equal(t, "the release", d.job(t).TaskGroups[0].Tasks[0].Env["RELEASE"], "2")
	d.seeIn(".heading", "running")

	d.click("Scale web")
	d.fill("input[name=count]", "3")
	d.confirm("Scale")
	d.see("3/3")
	d.seeIn(".heading", "running")
	d.settled(t, 3)
}

func (d day) lookInside(t *testing.T) {
	alloc := d.settled(t, 3)
	d.open("/ui/allocations/" + alloc.ID)
	d.see("Task started by client", "of 32 MiB reserved")
	d.awaitCount(".chart polyline", 2)

	d.click("Logs")
	d.seeIn(".log", "release 2 <b>is up</b>")
	d.seeIn(".log span[style*=color]", "release")
	h.Must(t, d.API.Allocations().Signal(d.Alloc(alloc.ID), nil, "server", "SIGHUP"))
	d.seeIn(".log", "got a hangup")
	d.fill("input[type=search]", "HANG")
	h.Await(t, "the filtered log", "got a hangup", func() string { return strings.TrimSpace(d.text(".log")) })
	d.open("/ui/allocations/" + alloc.ID + "/server/logs")
	d.click("stderr")
	d.seeIn(".log", "a warning")

	d.click("Files")
	d.click("server")
	d.click("local")
	d.click("run.sh")
	d.seeIn("pre", "trap 'echo got a hangup' HUP")

	d.click("Overview")
	d.click("Signal")
	d.confirm("Send")
	d.seeIn(".timeline", "Signaling")
	d.click("Restart")
	d.confirm("Restart")
	d.see("Restarts 1")
	d.click("Stop")
	d.click("Cancel")
	d.awaitCount("dialog", 0)
	h.Equal(t, "what is desired after Cancel", d.Alloc(alloc.ID).DesiredStatus, "run")
	d.click("Stop")
	d.confirm("Stop and replace")
	d.see("stopped", "Replaced by")
}

func (d day) useTerminal(t *testing.T) {
	h.NeedProgram(t, "bash", "install bash")
	d.open("/ui/exec/shop@default/web/server?allocation=" + d.settled(t, 3).ID)
	d.fill("input[name=command]", "env PS1=ready: TERM=xterm bash --norc")
	d.click("Connect")
	d.seeIn(".terminal", "ready:")
	d.press(`printf '\033[32mgr%sn\033[0m\n' ee` + kb.Enter)
	d.seeIn(".terminal span[style*=color]", "green")

	d.press("echo $((6*7))" + kb.Enter)
	d.seeIn(".terminal", "42 ready:")
	d.press(kb.ArrowUp + kb.ArrowLeft + kb.ArrowLeft + kb.Backspace + "9" + kb.Enter)
	d.seeIn(".terminal", "echo $((6*9)) 54 ready:")

	d.press("echo $((50+50)); sleep 1000" + kb.Enter)
	d.seeIn(".terminal", "1000 100")
	h.Eventually(t, func() error { // the first may come before sleep has started
		d.press("c", chromedp.KeyModifiers(chromedp.ModifierCtrl))
		return h.Differs("whether the prompt is back", strings.HasSuffix(strings.TrimSpace(d.text(".terminal")), "ready:"), true)
	})

	for _, height := range []int64{700, 900} {
		before := d.count(".terminal > :nth-last-child(2) > div")
		d.resize(1280, height)
		h.Await(t, "whether the rows have changed", true, func() bool { return d.count(".terminal > :nth-last-child(2) > div") != before })
		d.press("set -- $(stty size); echo rows=$1" + kb.Enter)
		d.seeIn(".terminal", fmt.Sprintf("rows=%d", d.count(".terminal > :nth-last-child(2) > div")))
	}
	d.press("exit 3" + kb.Enter)
	d.seeIn(".terminal", "exited with code 3")
	d.click("Run greet")
	d.seeIn(".terminal", "greetings from release 2", "exited with code 0")
	h.Equal(t, "addresses with the token", d.asked(d.root), 0)
}

func (d day) drainNode(t *testing.T) {
	alloc := d.settled(t, 3)
	d.open("/ui/")
	d.see("Latest submitted")
	d.pressSlash()
	d.press("til")
	d.seeIn(".results", "Service till shop")
	d.fill("dialog input", alloc.ID[:8])
	d.seeIn(".results", "Allocation "+alloc.ID)
	d.fill("dialog input", alloc.NodeName)
	d.seeIn(".results [aria-selected=true]", "Node "+alloc.NodeName)
	d.press(kb.Enter)
	d.seeIn(".heading", alloc.NodeName+" ready")
	d.see("Memory in use")

	d.click("Drain")
	d.seeIn("dialog", alloc.Name+" moves to n")
	d.click("Leave system jobs running")
	d.awaitCount("dialog :checked:focus", 1)
	d.confirm("Drain the node")
	d.seeIn(".heading", alloc.NodeName+" ineligible") // the word alone is on a button before the drain
	for _, moved := range d.WaitAllocs("shop", "running", 3) {
		h.Equal(t, "whether "+moved.Name+" is on the drained node", moved.NodeID == alloc.NodeID, false)
	}
	d.click("Make eligible")
	d.seeIn(".heading", "ready")
	d.click("Make ineligible")
	d.seeIn(".heading", alloc.NodeName+" ineligible")
	d.click("Make eligible")
	d.seeIn(".heading", "ready")

	// The picture has the three, to scale.
	d.click("Fleet")
	d.awaitCount(".blocks a", 3)
	node := h.ReadNode(t, d.Cluster, d.settled(t, 3).NodeID)
	got, want := evaluate[float64](d.browser, `() => parseFloat(document.querySelector(".blocks a").style.width)`), 100*32/float64(node.NodeResources.Memory.MemoryMB)
	if got < 0.99*want || got > 1.01*want {
		t.Errorf("a block takes %f%% of its node, not %f%%", got, want)
	}
}

func (d day) showMarkup(t *testing.T) {
	const id, name = `<img/src=x/onerror=alert(1)>?#%@`, `<script>alert(1)</script> & <b>bold</b>`
	job := d.Parse(h.Spec{ID: "markup"}.HCL())
	job.ID, job.Name, job.Meta = new(id), new(name), map[string]string{"note": name}
	job.UI = &api.JobUIConfig{Description: name, Links: []*api.JobUILink{{Label: "Unsafe", URL: "javascript:alert(1)"}, {Label: name, URL: "https://example.com"}}}
	_, _, err := d.API.Jobs().Register(job, nil)
	h.Must(t, err)
	injected := func() {
		h.Equal(t, "elements made of a name", d.count("main :is(img, script), a[href^=javascript]"), 0)
	}

	d.click("Jobs")
	d.see(name, id)
	injected()
	d.click(name)
	d.seeIn("h1", name)
	d.seeIn(".note", name)
	d.see("1/1")
	injected()
	h.Equal(t, "the job's links", strings.TrimSpace(d.text(".outside")), name)
	d.open(strings.TrimPrefix(strings.TrimSpace(h.CLI(t, d.Cluster, 0, "ui", "-token", d.root, "-show-url", "<img")), "URL for web UI: "+d.URL))
	d.seeIn("h1", name)
	d.click("Allocations")
	d.see(id + ".g[0]")
	injected()
	d.pressSlash()
	d.press("<script")
	d.seeIn(".results", name)
	d.press(kb.Escape)
	d.awaitCount("dialog", 0)
}

func (d day) showTroubles(*testing.T) {
	d.click("Overview")
	d.see("Nothing needs attention")
	d.Submit(h.Spec{ID: "huge", Memory: 1 << 24}.HCL())
	d.Submit(h.Spec{ID: "crasher", Script: "echo out of cheese >&2; exit 7", Group: "restart {\n attempts = 5\n delay = \"1h\"\n interval = \"24h\"\n}"}.HCL())
	d.seeIn(".page > :nth-child(2)", "2 things need attention", "failing crasher", "Exit Code: 7", "blocked huge", "needs 16,777,216 MB")
	d.open("/ui/jobs/crasher")
	d.seeIn(".panel.bad", "1 allocation in trouble", "Exit Code: 7", "out of cheese")
	d.click("More of the stderr of t")
	d.seeIn(".heading", "crashing")
	d.seeIn(".log", "out of cheese")
	d.open("/ui/jobs/huge")
	d.seeIn(".funnel", "1 allocation of the group g cannot be placed", "memory", "0 left", "It fits if")
	d.click("Jobs")
	d.click("blocked\n1")
	d.awaitCount("tbody tr", 1)
}

func (d day) launch(t *testing.T) {
	d.Submit(h.Spec{ID: "nightly", Type: "batch", Mock: `run_for = "1ms"`, Job: `periodic { crons = ["0 0 1 1 *"] }`}.HCL())
	d.open("/ui/jobs/nightly@default")
	d.click("Launch now")
	d.confirm("Launch")
	d.seeIn("tbody", "nightly/periodic-", "complete")

	d.Submit(h.Spec{ID: "encode", Type: "batch", Mock: `run_for = "1ms"`, Job: `parameterized { meta_required = ["input"] }`}.HCL())
	d.open("/ui/jobs/encode@default")
	d.click("Dispatch")
	d.fill("dialog input", "film.mov")
	d.fill("dialog textarea", "é")
	d.confirm("Dispatch")
	d.see("encode/dispatch-", "film.mov", "complete")
	h.Equal(t, "the payload", string(h.ReadJob(t, d.Cluster, d.text("h1")).Payload), "é")
}

func (d day) editVariables(t *testing.T) {
	items := func() map[string]string {
		v, _, err := d.API.Variables().Peek("nomad/jobs/shop", nil)
		if h.Must(t, err); v == nil {
			return nil
		}
		return v.Items
	}
	d.click("Variables")
	d.click("New variable")
	d.fill("input[name=path]", "nomad/jobs/shop")
	d.fill("[aria-label=Key]", "password")
	d.fill("[aria-label=Value]", "hunter2")
	d.click("Save")
	d.seeIn("tbody", "password ••••••••")
	h.Equal(t, "the items", items(), map[string]string{"password": "hunter2"})
	d.click("Show")
	d.see("hunter2")

	d.click("Edit")
	d.fill("[aria-label=Value]", "mine")
	_, _, err := d.API.Variables().Update(&api.Variable{Path: "nomad/jobs/shop", Items: api.VariableItems{"password": "theirs"}}, nil)
	h.Must(t, err)
	d.expectRefusal("/v1/var/")
	d.click("Save")
	d.see("Someone else has written")
	d.click("Cancel")
	d.see("theirs")
	d.click("Edit")
	d.fill("[aria-label=Value]", "mine")
	d.click("Save")
	d.seeIn("tbody", "password mine")
	d.click("Delete")
	d.confirm("Delete the variable")
	d.see("No variables")
	h.Equal(t, "the items", items(), nil)
}

func (d day) seeRules(t *testing.T) {
	_, err := d.API.Quotas().Register(&api.QuotaSpec{Name: "team", Limits: []*api.QuotaLimit{{Region: "global", RegionLimit: &api.QuotaResources{MemoryMB: new(2048)}}}}, nil)
	h.Must(t, err)
	_, err = d.API.Namespaces().Register(&api.Namespace{Name: "default", Quota: "team"}, nil)
	h.Must(t, err)
	d.click("Quotas")
	d.click("team")
	d.see("MiB of 2 GiB", "Namespaces default")

	d.open("/ui/jobs/run")
	d.fill("textarea[name=job]", h.Spec{ID: "later", Job: `depends_on "huge" {}`}.HCL())
	d.click("Plan")
	d.click("Run anyway")
	d.see("must wait", `It waits for job "huge"`, "huge healthy waiting")

	d.click("Audit")
	d.seeIn("tbody", "Bootstrap Token", "later PUT /v1/jobs")
}

// visitAll goes by Nomad's addresses, on a phone's screen, and then through the menu.
func (d day) visitAll(t *testing.T) {
	alloc := d.settled(t, 3)
	volume, _, err := d.API.HostVolumes().Register(&api.HostVolumeRegisterRequest{Volume: &api.HostVolume{
		Name: "stock", NodeID: alloc.NodeID, HostPath: h.TempDir(t),
		RequestedCapabilities: []*api.HostVolumeCapability{{AccessMode: "single-node-writer", AttachmentMode: "file-system"}},
	}}, nil)
	h.Must(t, err)
	deployment, _, err := d.API.Jobs().LatestDeployment("shop", nil)
	h.Must(t, err)
	follow := func(path string) {
		evaluate[bool](d.browser, `(path) => (history.pushState(null, "", path), dispatchEvent(new Event("popstate")))`, "/ui"+path)
	}
	fits := func(path string) {
		d.awaitCount(".loading", 0)
		h.Equal(t, "how much too wide "+path+" is", evaluate[int](d.browser, `() => document.documentElement.scrollWidth - innerWidth`), 0)
		h.Equal(t, "whether "+path+" has a part that failed", strings.Contains(d.text("main"), "cannot be shown"), false)
	}
	d.resize(375, 700)
	d.expectRefusal("/v1/ui/job/absent")
	for path, shows := range map[string]string{
		"/":                                      "things need attention",
		"/jobs":                                  "crasher",
		"/jobs/run":                              "Use an example",
		"/jobs/shop@default":                     "Node pool default",
		"/jobs/shop@default/web":                 "Node pool default",
		"/jobs/shop@default/versions":            "Revert to this",
		"/jobs/shop@default/definition":          "As it was submitted",
		"/jobs/huge@default/definition":          `"ID": "huge"`,
		"/jobs/shop@default/evaluations":         "job-scaling",
		"/jobs/shop@default/services":            "till passing",
		"/jobs/absent@default":                   "job not found",
		"/deployments/" + deployment.ID:          "Version 2",
		"/evaluations":                           "Some allocations found no node",
		"/evaluations/" + alloc.EvalID:           "Triggered by",
		"/allocations":                           "shop.web[0]",
		"/allocations/" + alloc.ID + "/server":   "Port http",
		"/allocations/" + alloc.ID + "/fs/alloc": "logs",
		"/topology":                              "Same width",
		"/clients":                               "n2 ready",
		"/clients/" + alloc.NodeID:               "CPU reserved",
		"/clients/" + alloc.NodeID + "/details":  "kernel.name linux",
		"/servers":                               "server-1.global leader",
		"/services":                              "till passing 3/3",
		"/services/till@default":                 "127.0.0.1:",
		"/storage":                               "stock ready",
		"/storage/volumes/dynamic/" + url.PathEscape(volume.Volume.ID) + "@default": "No allocation uses it",
		"/storage/volumes": "No CSI volumes",
		"/storage/plugins": "No CSI plugins",
		"/variables/new":   "Add an item",
		"/settings/tokens": "management",
		"/nowhere":         "There is no page at this address",
	} {
		follow(path)
		d.seeIn("main", shows)
		fits(path)
	}
	d.click("Menu")
	for _, section := range evaluate[[]string](d.browser, `() => [...document.querySelectorAll("nav[aria-label=Sections] a")].map((a) => a.innerText)`) {
		follow("/nowhere")
		d.click(section)
		d.seeIn("h1", section)
		fits(section)
		d.click("Menu")
	}
	background := func() string {
		return evaluate[string](d.browser, `() => getComputedStyle(document.body).backgroundColor`)
	}
	light := background()
	d.click("Light or dark")
	h.Equal(t, "whether the background has changed", background() != light, true)
	d.resize(1280, 900)
}

func (d day) stayCalm(t *testing.T) {
	d.open("/ui/jobs")
	d.fill("input[type=search]", "churn")
	d.see("No jobs match")
	began, before := time.Now(), d.asked("/v1/ui/jobs")
	for n := range 60 {
		d.Submit(h.Spec{ID: fmt.Sprintf("churn-%02d", n), Type: "batch", Job: "parameterized {}"}.HCL())
	}
	d.see("1–50 of 60")
	if asked, most := d.asked("/v1/ui/jobs")-before, 3+2*int(time.Since(began).Seconds()+1); asked > most {
		t.Errorf("the page asked %d times, and may ask twice a second: %d times", asked, most)
	}
	h.Equal(t, "what has the focus", evaluate[string](d.browser, `() => document.activeElement.value`), "churn")
	d.click("Next")
	d.see("51–60 of 60", "churn-59")
}

func (d day) useLesserToken(t *testing.T) {
	signIn := func(secret string) {
		d.fill("input[name=secret]", secret)
		d.press(kb.Enter)
		d.see("Latest submitted")
	}
	reader := d.TokenWith("reader", `namespace "default" { policy = "read" }`)
	d.open("/ui/settings/tokens")
	d.click("Sign out")
	signIn(reader.SecretID)
	d.awaitCount(`a[href="/ui/clients"]`, 0)
	d.open("/ui/jobs/shop@default")
	h.Await(t, "the buttons that are greyed out", "Edit Stop Scale", func() string { return d.text("main button:disabled") })
	d.open("/ui/allocations/" + d.settled(t, 3).ID + "/server/exec")
	d.see("You may not open a terminal")
	d.expectRefusal("/v1/ui/nodes")
	d.open("/ui/clients")
	d.see("You may not see this", "node:read")

	_, err := d.API.ACLTokens().Delete(reader.AccessorID, nil)
	h.Must(t, err)
	d.expectRefusal("/v1/ui/capabilities", "/v1/namespaces")
	d.open("/ui/")
	d.see("Your token has expired or was revoked")
	signIn(d.root)
}

func (d day) stopJob(t *testing.T) {
	d.open("/ui/jobs/shop@default")
	stop := func() {
		d.click("Stop")
		d.seeIn("dialog", "Stop shop?")
		d.confirm("Stop the job")
		d.seeIn(".heading", "stopped")
		d.WaitAllocs("shop", "running", 0)
	}
	stop()
	d.click("Start")
	d.settled(t, 3)
	stop()
	d.expectRefusal("/job/shop")
	d.click("Purge")
	d.confirm("Purge the job")
	d.seeIn("h1", "Jobs")
	_, _, err := d.API.Jobs().Info("shop", nil)
	h.Equal(t, "the status of the purged job", h.StatusOf(err), 404)
}

func (d day) loseServer(*testing.T) {
	d.see("crasher")
	d.expectRefusal("/v1/")
	d.Signal(syscall.SIGKILL)
	d.AwaitExit()
	d.see("This page is out of date", "crasher")
	d.Start()
	d.awaitCount("main > .callout", 0)
}
