package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/apiclient"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/model"
)

var csiVolumes = volumeType{
	title:  "Container Storage Interface",
	create: createCSIVolume, register: registerCSIVolume, remove: deleteCSIVolume, list: listCSIVolumes, show: showCSIVolume,
	exampleHCL: exampleCSIVolumeHCL, exampleJSON: exampleCSIVolumeJSON,
}

func csiVolumePath(id, below string) string { return "/v1/volume/csi/" + url.PathEscape(id) + below }

func decodeCSIVolume(file *volumeFile) (*model.CSIVolume, error) {
	// Secrets that the file leaves out are removed.
	v := &model.CSIVolume{Secrets: map[string]string{}, MountOptions: &model.MountOptions{}, RequestedTopologies: &model.CSITopologyRequest{}}
	var capabilities []*model.VolumeCapability
	err := settingKeys{
		"id": readText(&v.ID), "namespace": readText(&v.Namespace), "name": readText(&v.Name), "plugin_id": readText(&v.PluginID),
		"external_id": readText(&v.ExternalID), "snapshot_id": readText(&v.SnapshotID), "clone_id": readText(&v.CloneID),
		"capacity_min": readSize(&v.RequestedCapacityMin), "capacity_max": readSize(&v.RequestedCapacityMax),
		"capability": readCapabilities(&capabilities), "access_mode": readText(&v.AccessMode), "attachment_mode": readText(&v.AttachmentMode),
		"secrets": readPairs(&v.Secrets), "parameters": readPairs(&v.Parameters), "context": readPairs(&v.Context),
		"mount_options": readBlocks(func() settingKeys {
			return settingKeys{"fs_type": readText(&v.MountOptions.FSType), "mount_flags": readInto(&v.MountOptions.MountFlags, config.Setting.Texts)}
		}),
		"topology_request": readBlocks(func() settingKeys {
			return settingKeys{"required": readTopologies(&v.RequestedTopologies.Required), "preferred": readTopologies(&v.RequestedTopologies.Preferred)}
		}),
	}.read(file.settings, nil)
	for _, c := range capabilities {
		v.RequestedCapabilities = append(v.RequestedCapabilities, model.CSIMode(*c))
	}
	return v, err
}

func readTopologies(into *[]*model.CSITopology) settingReader {
	return readBlocks(func() settingKeys {
		return settingKeys{"topology": readBlocks(func() settingKeys {
			place := new(model.CSITopology)
			*into = append(*into, place)
			return settingKeys{"segments": readPairs(&place.Segments)}
		})}
	})
}

func (s *session) sendCSIVolume(below string, file *volumeFile, o *volumeFlags) ([]*api.CSIVolume, error) {
	volume, err := decodeCSIVolume(file)
	if err != nil {
		return nil, err
	} else if o.id != "" {
		return nil, fmt.Errorf("-id is for host volumes; to update a CSI volume, give its id in %s", file.path)
	} else if volume.ID == "" {
		return nil, fmt.Errorf(`%s: missing volume id; add id = "NAME", by which jobs name the volume`, file.path)
	}
	reply, err := put[api.CSIVolumesResponse](s, csiVolumePath(volume.ID, below), nil, api.CSIVolumesRequest{Volumes: []*model.CSIVolume{volume}})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.path, err)
	} else if reply.Warnings != "" {
		s.warn("%s", strings.TrimSpace(reply.Warnings))
	}
	return reply.Volumes, nil
}

func createCSIVolume(s *session, file *volumeFile, o *volumeFlags) error {
	volumes, err := s.sendCSIVolume("/create", file, o)
	for _, v := range volumes {
		s.printf("Created external volume %s with ID %s", v.ExternalID, v.ID)
	}
	return err
}

func registerCSIVolume(s *session, file *volumeFile, o *volumeFlags) error {
	volumes, err := s.sendCSIVolume("", file, o)
	for _, v := range volumes {
		s.printf("Volume %q registered", v.ID)
	}
	return err
}

// findCSIVolume finds a volume by the start of its ID.
func (s *session) findCSIVolume(prefix string) (*api.CSIVolumeStub, error) {
	return findVolume(s, model.VolumeTypeCSI, prefix, csiVolumeTable, func(v *api.CSIVolumeStub) (_, _ string) { return v.Namespace, v.ID })
}

// sendSecrets adds secrets for a plugin to the requests that follow.
func (s *session) sendSecrets(secrets map[string]string) error {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(secrets)) {
		if strings.ContainsAny(key+secrets[key], ",\r\n") {
			return fmt.Errorf("-secret %s cannot hold a comma or a line break; put it in the volume's secrets block", key)
		}
		pairs = append(pairs, key+"="+secrets[key])
	}
	if s.api.Header == nil {
		s.api.Header = http.Header{}
	}
	s.api.Header.Set(api.CSISecretsHeader, strings.Join(pairs, ","))
	return nil
}

// deleteCSIVolume takes no prefix, since it destroys data.
func deleteCSIVolume(s *session, id string, o *volumeFlags) error {
	if o.force {
		return fmt.Errorf("-force is for host volumes; to forget a CSI volume and keep its data, run: %s volume deregister -force %s", s.program, shellWord(id))
	} else if err := s.sendSecrets(o.secrets); err != nil {
		return err
	} else if err := s.send(http.MethodDelete, csiVolumePath(id, "/delete"), nil); apiclient.IsNotFound(err) {
		return fmt.Errorf("deleting volume %q: %w; for a host volume, add -type host", id, err)
	} else if err != nil {
		return fmt.Errorf("deleting volume %q: %w", id, err)
	}
	s.printf("Successfully deleted volume %q!", id)
	return nil
}

var volumeDeregister = command{
	name:    "volume deregister",
	args:    "VOLUME",
	summary: "Forget a CSI volume that is not in use, and leave it with its provider",
	example: "volume deregister db",
	setup: func(s *session, f flags) action {
		force := f.Bool("force", false, "drop the claims of allocations that have ended, without detaching the volume")
		return about(s.findCSIVolume, func(volume *api.CSIVolumeStub) error {
			if _, err := s.api.Do(s.ctx, http.MethodDelete, csiVolumePath(volume.ID, ""), url.Values{"force": {fmt.Sprint(*force)}}, nil, nil); err != nil {
				return fmt.Errorf("deregistering volume %q: %w", volume.ID, err)
			}
			s.printf("Successfully deregistered volume %q!", volume.ID)
			return nil
		})
	},
}

var volumeDetach = command{
	name:    "volume detach",
	args:    "VOLUME NODE",
	summary: "Release a CSI volume from a node, without waiting for the node or its plugin to return",
	details: "An allocation that is running there must be stopped first. One whose node is disconnected is given up for lost.",
	example: "volume detach db 3f6a",
	setup: func(s *session, _ flags) action {
		return func(args []string) error {
			volume, err := s.findCSIVolume(args[0])
			if err != nil {
				return err
			}
			node, err := s.nodeOfVolumes(args[1])
			if err != nil {
				return err
			}
			if _, err := s.api.Do(s.ctx, http.MethodDelete, csiVolumePath(volume.ID, "/detach"), url.Values{"node": {node.String()}}, nil, nil); err != nil {
				return fmt.Errorf("detaching volume %q: %w", volume.ID, err)
			}
			s.printf("Volume %q is detached from node %s", volume.ID, s.short(node))
			return nil
		}
	},
}

func csiVolumeTable(volumes []*api.CSIVolumeStub) table {
	t := newTable("ID", "Name", "Namespace", "Plugin ID", "Schedulable", "Access Mode")
	for _, v := range volumes {
		t.add(v.ID, v.Name, v.Namespace, v.PluginID, v.Schedulable, v.AccessMode)
	}
	return t
}

func listCSIVolumes(s *session, o *volumeFlags) error {
	query := maps.Clone(o.query)
	query.Set("type", model.VolumeTypeCSI)
	if err := printList(o.out, "/v1/volumes", query, "No CSI volumes", csiVolumeTable); err != nil || !s.verbose || o.out.chosen() {
		return err
	}
	plugins, err := get[[]*api.CSIPluginStub](s, "/v1/plugins", nil)
	for _, plugin := range plugins {
		if plugin.ControllerRequired {
			s.printExternalVolumes(plugin.ID)
		}
	}
	return err
}

// printExternalVolumes only warns of a failure, since not every plugin can list.
func (s *session) printExternalVolumes(plugin string) {
	t := newTable("External ID", "Capacity", "Nodes")
	seen := map[string]bool{"": true} // the tokens that end the list: a plugin's may go round in a circle
	for query := (url.Values{"plugin_id": {plugin}, "per_page": {"500"}}); ; {
		page, err := get[api.CSIExternalVolumes](s, "/v1/volumes/external", query)
		if err != nil {
			s.warn("%v", err)
			return
		}
		for _, v := range page.Volumes {
			t.add(v.ExternalID, byteSize(uint64(v.CapacityBytes)), strings.Join(v.PublishedExternalNodeIDs, ","))
		}
		if seen[page.NextToken] {
			break
		}
		seen[page.NextToken] = true
		query.Set("next_token", page.NextToken)
	}
	s.heading("Volumes of the provider of %s", plugin)
	s.printTable(t)
}

func showCSIVolume(s *session, id string, o *volumeFlags) error {
	found, err := s.findCSIVolume(id)
	if err != nil {
		return err
	}
	v, err := get[api.CSIVolume](s, csiVolumePath(found.ID, ""), nil)
	if err != nil {
		return err
	} else if o.out.chosen() {
		return o.out.print(v)
	}
	var t table
	t.add("ID", v.ID)
	t.add("Name", v.Name)
	t.add("Namespace", v.Namespace)
	t.add("External ID", v.ExternalID)
	t.add("Plugin ID", v.PluginID)
	t.add("Provider", v.Provider)
	t.add("Version", v.ProviderVersion)
	t.add("Capacity", byteSize(uint64(v.Capacity)))
	t.add("Schedulable", v.Schedulable)
	t.addCSIHealth(v.CSIHealth)
	t.add("Access Mode", v.AccessMode)
	t.add("Attachment Mode", v.AttachmentMode)
	options := "<none>"
	if own := v.MountOptions; own != nil {
		options = fmt.Sprintf("fs_type: %s flags: %s", cmp.Or(own.FSType, "<none>"), cmp.Or(strings.Join(own.MountFlags, ", "), "<none>"))
	}
	t.add("Mount Options", options)
	s.printFields(t)
	if o.short {
		return nil
	}
	if len(v.Topologies) > 0 {
		places := newTable("Topology", "Segments")
		for i, place := range v.Topologies {
			places.add(fmt.Sprintf("%02d", i), place.String())
		}
		s.heading("Topologies")
		s.printTable(places)
	}
	capabilities := newTable("Access Mode", "Attachment Mode")
	for _, mode := range v.RequestedCapabilities {
		capabilities.add(mode.AccessMode, mode.AttachmentMode)
	}
	s.heading("Capabilities")
	s.printTable(capabilities)
	s.printAllocs(v.Allocations)
	return nil
}

func (t *table) addCSIHealth(h api.CSIHealth) {
	t.add("Controllers Healthy", h.ControllersHealthy)
	t.add("Controllers Expected", h.ControllersExpected)
	t.add("Nodes Healthy", h.NodesHealthy)
	t.add("Nodes Expected", h.NodesExpected)
}

const exampleCSIVolumeHCL = `# A job names the volume by its id, as the source of a volume block.
id        = "db"
name      = "db" # for the provider, where no other volume may have it
type      = "csi"
plugin_id = "my-plugin"

# For volume register: the provider's ID of a volume that exists.
# external_id = "vol-0123456789"

# For volume create: what to fill it from, if anything.
# snapshot_id = "snap-0123456789"
# clone_id    = "vol-0123456789"

# To expand the volume, raise capacity_min and run the command again.
capacity_min = "10GiB"
capacity_max = "20GiB"

# Each way in which a job may use it.
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

mount_options {
  fs_type     = "ext4"
  mount_flags = ["noatime"]
}

# topology_request {
#   required {
#     topology { segments { zone = "a" } }
#   }
# }

# The plugin's documentation has the keys of these three.
# secrets { password = "..." }
# parameters { type = "ssd" }
# context { server = "10.0.0.5" }
`

const exampleCSIVolumeJSON = `{
  "id": "db",
  "name": "db",
  "type": "csi",
  "plugin_id": "my-plugin",
  "capacity_min": "10GiB",
  "capacity_max": "20GiB",
  "capability": [{"access_mode": "single-node-writer", "attachment_mode": "file-system"}],
  "mount_options": {"fs_type": "ext4", "mount_flags": ["noatime"]}
}
`
