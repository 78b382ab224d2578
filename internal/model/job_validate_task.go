package model

import (
	"encoding/hex"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// maxTaskName leaves room for the suffix of a log file within a file name's 255 bytes.
const maxTaskName = 230

var signalNames = []string{
	"SIGABRT", "SIGALRM", "SIGBUS", "SIGCHLD", "SIGCONT", "SIGFPE", "SIGHUP", "SIGILL", "SIGINT", "SIGIO", "SIGIOT", "SIGKILL",
	"SIGNULL", "SIGPIPE", "SIGPROF", "SIGPWR", "SIGQUIT", "SIGSEGV", "SIGSTOP", "SIGSYS", "SIGTERM", "SIGTRAP", "SIGTSTP", "SIGTTIN",
	"SIGTTOU", "SIGURG", "SIGUSR1", "SIGUSR2", "SIGVTALRM", "SIGWINCH", "SIGXCPU", "SIGXFSZ", "CTRL_BREAK",
}

func (v *validator) checkTasks(g *TaskGroup) {
	if len(g.Tasks) == 0 {
		v.fail("Missing tasks for task group; add a task block")
		return
	}
	var names nameSet
	leaders, main := 0, 0
	for i, task := range g.Tasks {
		if task.Name == "" {
			v.fail("Task %d missing name; give it one", i+1)
		} else if names.repeats(task.Name) {
			v.fail("Task %d redefines %q; give each task a name of its own", i+1, task.Name)
		}
		if task.Leader {
			leaders++
		}
		if task.Lifecycle == nil {
			main++
		}
		v.enter("task", task.Name)
		v.checkTask(g, task)
		v.leave()
	}
	if leaders > 1 {
		v.fail("Only one task may be marked as leader, and %d are", leaders)
	}
	if main == 0 {
		v.fail("there is no main task, as every task has a lifecycle block; add a task without one")
	}
}

func (v *validator) checkTask(g *TaskGroup, t *Task) {
	v.checkTaskName(t.Name)
	v.checkKind(g, t)
	v.checkDriver(t)
	v.noNull("user", t.User)
	v.checkVariables("env", t.Env)
	v.checkVariables("meta", t.Meta)
	v.checkResources(t.Resources)
	v.checkLogs(t.LogConfig, *g.EphemeralDisk.SizeMB)
	v.checkPlacement(t.Constraints, t.Affinities, nil)
	v.checkNoDistinct(t.Constraints, "at task level; move it to the group")
	if own, inherited := t.RestartPolicy, g.RestartPolicy; own.Mode != inherited.Mode ||
		*own.Attempts != *inherited.Attempts || *own.Delay != *inherited.Delay || *own.Interval != *inherited.Interval {
		v.checkRestart(own)
	}
	v.checkSignal("kill_signal", t.KillSignal)
	notNegative(v, "KillTimeout", *t.KillTimeout)
	notNegative(v, "ShutdownDelay", t.ShutdownDelay)
	if u := g.Update; v.job.Type == JobTypeService && *u.MaxParallel > 0 && *u.ProgressDeadline > 0 && *t.KillTimeout > *u.ProgressDeadline {
		v.fail("kill_timeout (%v) is longer than the group's ProgressDeadline (%v); raise progress_deadline in its update block",
			*t.KillTimeout, *u.ProgressDeadline)
	}
	if t.Lifecycle != nil {
		v.oneOf("lifecycle has an invalid hook:", t.Lifecycle.Hook, HookPrestart, HookPoststart, HookPoststop)
	}
	if p := t.CSIPluginConfig; p != nil {
		v.required("csi_plugin id", p.ID)
		v.oneOf("csi_plugin has an invalid type", p.Type, "node", "controller", "monolith")
		notNegative(v, "csi_plugin health_timeout", p.HealthTimeout)
		if len(p.ID) > MaxCSIName {
			v.fail("csi_plugin id may have at most %d bytes", MaxCSIName)
		}
	}
	for _, policy := range t.ScalingPolicies {
		v.checkScaling(policy, nil)
	}
	v.checkTaskFiles(g, t)
	v.checkCredentials(t)
	v.checkActions(t.Actions)
	warnOfInactive(v, inactiveInTask, t)
	v.warnOfUnseen(t)
}

// checkTaskName refuses names that could not be a folder of their own within the allocation's.
func (v *validator) checkTaskName(name string) {
	v.noNull("Task name", name)
	switch {
	case strings.ContainsAny(name, `/\`):
		v.fail("Task name cannot include slashes; use a dash instead")
	case name == "alloc" || name == "." || name == "..":
		v.fail("Task cannot be named %q, which is another folder of the allocation; rename it", name)
	case len(name) > maxTaskName:
		v.fail("Task name is %d bytes long; shorten it to %d", len(name), maxTaskName)
	}
}

func (v *validator) checkDriver(t *Task) {
	if t.Driver == "" {
		v.fail(`Missing task driver; set one, such as driver = "raw_exec"`)
	} else if v.rules.CheckConfig != nil {
		v.enter("config", "")
		for _, err := range v.rules.CheckConfig(t.Driver, t.Config) {
			v.fail("%v", err)
		}
		v.leave()
	}
}

func (v *validator) checkSignal(setting, name string) {
	if upper := strings.ToUpper(name); name != "" && !slices.Contains(signalNames, upper) {
		v.fail(`%s %q is no signal; use a name such as "SIGTERM"%s`, setting, name, didYouMean("SIG"+strings.TrimPrefix(upper, "SIG"), signalNames))
	}
}

func (v *validator) checkNoDistinct(constraints []*Constraint, advice string) {
	for i, c := range constraints {
		if c.IsDistinct() {
			v.fail("Constraint %d has disallowed Operand %s %s", i+1, c.Operand, advice)
		}
	}
}

func (v *validator) checkResources(r *Resources) {
	v.enter("resources", "")
	defer v.leave()
	switch {
	case *r.Cores == 0:
		v.checkAmount("CPU", *r.CPU, 1)
	case *r.Cores < 0 || *r.Cores > maxPort:
		v.fail("cores must be between 1 and %d; got %d", maxPort, *r.Cores)
	case *r.CPU != 0:
		v.fail("Task can only ask for 'cpu' or 'cores' resource, not both; remove one")
	}
	v.checkAmount("MemoryMB", *r.MemoryMB, 10)
	if most := *r.MemoryMaxMB; most != 0 && most != -1 && most < *r.MemoryMB {
		v.fail("MemoryMaxMB value (%d) should be larger than MemoryMB value (%d); raise memory_max or remove it", most, *r.MemoryMB)
	} else {
		v.checkAmount("MemoryMaxMB", most, -1)
	}
	notNegative(v, "SecretsMB", *r.SecretsMB)
	if *r.SecretsMB > max(*r.MemoryMB, 0) {
		v.fail("SecretsMB value (%d) cannot be larger than MemoryMB value (%d)", *r.SecretsMB, *r.MemoryMB)
	}
	if *r.IOPS != 0 {
		v.warn("IOPS has been deprecated and has no effect; remove iops")
	}
	if *r.DiskMB != 0 {
		v.warn("disk is deprecated and has no effect; use the group's ephemeral_disk")
	}
	if r.NUMA != nil {
		v.oneOf("invalid numa affinity", r.NUMA.Affinity, "none", "prefer", "require")
	}
	for _, device := range r.Devices {
		v.enter("device", device.Name)
		if device.Name == "" {
			v.fail("device name must be given as one of the following: type, vendor/type, or vendor/type/name")
		}
		v.checkAmount("count", *device.Count, 0)
		v.checkRules(device.Constraints, device.Affinities)
		v.checkNoDistinct(device.Constraints, "for a device; remove it")
		v.leave()
	}
}

func (v *validator) checkLogs(l *LogConfig, diskMB int) {
	v.enter("logs", "")
	defer v.leave()
	if *l.MaxFiles < 1 {
		v.fail("minimum number of files is 1; got %d", *l.MaxFiles)
	}
	if *l.MaxFileSizeMB < 1 {
		v.fail("minimum file size is 1MB; got %d", *l.MaxFileSizeMB)
	}
	if storage := float64(*l.MaxFiles) * float64(*l.MaxFileSizeMB); !l.Disabled && storage >= float64(diskMB) {
		v.fail("log storage (%.0f MB) must be less than requested disk capacity (%d MB); keep fewer logs, or raise the size of ephemeral_disk",
			storage, diskMB)
	}
	if l.Enabled != nil && !*l.Enabled {
		v.warn("enabled is deprecated and has no effect; use disabled = true")
	}
}

// checkDestination refuses a path that leaves the allocation's folder, from a folder within it.
func (v *validator) checkDestination(from, destination string) {
	v.noNull("destination", destination)
	if target := path.Join(from, strings.ReplaceAll(destination, `\`, "/")); target == ".." || strings.HasPrefix(target, "../") {
		v.fail(`destination escapes allocation directory: %q; use a path such as "local/file"`, destination)
	}
}

func (v *validator) checkTaskFiles(g *TaskGroup, t *Task) {
	if t.DispatchPayload != nil {
		v.enter("dispatch_payload", "")
		v.checkDestination("task/local", t.DispatchPayload.File)
		v.leave()
	}
	for i, artifact := range t.Artifacts {
		v.enterNth("artifact", i)
		v.required("source", artifact.GetterSource)
		v.oneOf("invalid artifact mode", artifact.GetterMode, "any", "file", "dir")
		v.checkDestination("task", artifact.RelativeDest)
		if checksum, given := artifact.GetterOptions["checksum"]; given {
			v.checkChecksum(strings.TrimSpace(checksum))
		}
		v.leave()
	}
	var destinations nameSet
	for i, template := range t.Templates {
		v.enterNth("template", i)
		v.checkTemplate(template)
		if destinations.repeats(template.DestPath) {
			v.fail("an earlier template has same destination %q; give each its own", template.DestPath)
		}
		v.leave()
	}
	for i, mount := range t.VolumeMounts {
		v.enterNth("volume_mount", i)
		if g.Volumes[mount.Volume] == nil {
			v.fail("references undefined volume %q; add a volume block of that name to the group%s",
				mount.Volume, didYouMean(mount.Volume, slices.Collect(maps.Keys(g.Volumes))))
		}
		v.required("destination", mount.Destination)
		v.oneOf("invalid propagation mode", mount.PropagationMode, "private", "host-to-task", "bidirectional")
		v.oneOf("invalid SELinux label", mount.SELinuxLabel, "", "z", "Z")
		v.leave()
	}
}

func (v *validator) checkChecksum(checksum string) {
	if strings.Contains(checksum, "${") {
		return // Only the node knows it.
	}
	kind, digest, ok := strings.Cut(checksum, ":")
	if !ok {
		v.fail(`checksum must be given as "type:value"; got %q`, checksum)
		return
	}
	v.oneOf("unsupported checksum type", kind, "md5", "sha1", "sha256", "sha512", "file")
	size, isHash := map[string]int{"md5": 16, "sha1": 20, "sha256": 32, "sha512": 64}[kind]
	if sum, err := hex.DecodeString(digest); isHash && (err != nil || len(sum) != size) {
		v.fail("invalid %s checksum: %q; it must be %d hexadecimal digits", kind, digest, 2*size)
	}
}

func (v *validator) checkTemplate(t *Template) {
	if t.SourcePath == "" && t.EmbeddedTmpl == "" {
		v.fail("Must specify a source path or have an embedded template; set source or data")
	}
	if t.DestPath == "" {
		v.fail("Must specify a destination for the template")
	}
	v.checkDestination("task", t.DestPath)
	v.oneOf("Invalid change mode", t.ChangeMode, ChangeModeNoop, ChangeModeSignal, ChangeModeScript, ChangeModeRestart)
	if t.ChangeMode == ChangeModeSignal {
		v.checkSignal("change_signal", t.ChangeSignal)
		if t.Envvars {
			v.fail(`cannot use signals with env var templates, as a running task keeps its environment; use change_mode = "restart"`)
		}
	}
	if t.ChangeMode == ChangeModeScript && (t.ChangeScript == nil || t.ChangeScript.Command == "") {
		v.fail("must specify change script configuration value when change mode is script; add change_script with a command")
	}
	if t.ChangeMode != ChangeModeSignal && t.ChangeSignal != "" {
		v.warn(`change_signal has no effect, as change_mode is %q; set that to "signal"`, t.ChangeMode)
	}
	if t.ChangeMode != ChangeModeScript && t.ChangeScript != nil {
		v.warn(`change_script has no effect, as change_mode is %q; set that to "script"`, t.ChangeMode)
	}
	notNegative(v, "splay", *t.Splay)
	if _, err := strconv.ParseUint(t.Perms, 8, 12); err != nil {
		v.fail(`Failed to parse %q as octal; write perms like "644"`, t.Perms)
	}
	if w := t.Wait; w != nil && w.Min != nil && w.Max != nil && *w.Min > *w.Max {
		v.fail("wait min %v is greater than max %v; swap them", *w.Min, *w.Max)
	}
	if t.VaultGrace != 0 {
		v.warn("VaultGrace has been deprecated and has no effect; remove vault_grace")
	}
}

// checkWord refuses a name with anything but ASCII letters, digits and the extra characters.
func (v *validator) checkWord(name, extra string) {
	if name == "" || len(name) > 128 || strings.ContainsFunc(name, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(extra, r) }) {
		v.fail("invalid name %q; use 1 to 128 letters, digits and any of %q", name, extra)
	}
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

func (v *validator) checkActions(actions []*Action) {
	var names nameSet
	for _, action := range actions {
		v.enter("action", action.Name)
		v.checkWord(action.Name, "-_")
		v.required("command", action.Command)
		if names.repeats(action.Name) {
			v.fail("Action defined multiple times; give each a name of its own")
		}
		v.leave()
	}
}

func (v *validator) checkCredentials(t *Task) {
	if vault := t.Vault; vault != nil {
		v.enter("vault", "")
		v.oneOf("Unknown change mode", vault.ChangeMode, ChangeModeNoop, ChangeModeSignal, ChangeModeRestart)
		v.checkSignal("change_signal", vault.ChangeSignal)
		if vault.Cluster != "default" {
			v.fail("Vault cluster %q does not exist, as Drover works with one; remove cluster", vault.Cluster)
		}
		if len(vault.Policies) > 0 {
			v.warn("policies is deprecated and has no effect; use a role")
		}
		v.leave()
	}
	var identities, secrets nameSet
	v.checkIdentity(t.Identity, &identities)
	for _, identity := range t.Identities {
		v.checkIdentity(identity, &identities)
	}
	for _, secret := range t.Secrets {
		v.enter("secret", secret.Name)
		v.checkWord(secret.Name, "_")
		v.required("provider", secret.Provider)
		v.required("path", secret.Path)
		if secrets.repeats(secret.Name) {
			v.fail("Duplicate secret; give each a name of its own")
		}
		_, badConfig := secret.Namespace()
		if secret.Provider == ProviderVault {
			_, badConfig = secret.Versioned()
		}
		switch {
		case secret.Provider != ProviderNomad && secret.Provider != ProviderVault && secret.Provider != "":
			v.fail(`provider %q is not supported; use "nomad" for a variable, or "vault"`, secret.Provider)
		case secret.Provider == ProviderVault && t.Vault == nil:
			v.fail("a secret from Vault needs a token; give the task a vault block")
		case len(secret.Env) > 0:
			v.fail("%s provider cannot use the env block; use config", secret.Provider)
		case badConfig != nil:
			v.fail("%v", badConfig)
		}
		v.leave()
	}
}

func (v *validator) checkIdentity(id *Identity, names *nameSet) {
	v.enter("identity", id.Name)
	defer v.leave()
	v.checkWord(id.Name, "-_")
	if names.repeats(id.Name) {
		v.fail("Duplicate identity; give each a name of its own")
	}
	v.oneOf("invalid change_mode", id.ChangeMode, "", ChangeModeNoop, ChangeModeSignal, ChangeModeRestart)
	v.checkSignal("change_signal", id.ChangeSignal)
	if (id.ChangeMode == ChangeModeSignal) != (id.ChangeSignal != "") {
		v.fail(`change_signal must be specified when using change_mode="signal", and only then`)
	}
	notNegative(v, "ttl", id.TTL)
	if id.TTL > 0 && id.Name == DefaultIdentity {
		v.fail("ttl for default identity not yet supported; remove it, or name the identity")
	}
	if id.TTL > 0 && id.TTL < MinIdentityTTL {
		v.warn("a ttl under %v is taken for that", MinIdentityTTL)
	}
	if id.TTL > 0 && id.Env && id.ChangeMode != ChangeModeRestart {
		v.warn(`using env=true without change_mode="restart" may result in task not getting updated identity`)
	}
	if id.Filepath != "" && !id.File {
		v.fail("file parameter must be true in order to specify filepath")
	}
	v.checkDestination("task", id.Filepath)
	if slices.Contains(id.Audience, "") {
		v.fail("an empty string is an invalid audience; remove it from aud")
	}
	if len(id.Audience) == 0 {
		v.warn("identities without an audience are insecure; set aud")
	}
	if id.TTL == 0 && id.Name != DefaultIdentity {
		v.warn("identities without an expiration are insecure; set ttl")
	}
}
