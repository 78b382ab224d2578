# Adds a line to a file each time that it is run, and prints them all. It needs an agent that runs as root.
#   drover job run examples/volumes/notes.nomad.hcl
#   drover job stop -purge notes   # before the next time, as a finished batch job that is unchanged does not run again

job "notes" {
  type = "batch"

  group "notes" {
    volume "data" {
      type        = "host"
      source      = "notes"
      access_mode = "single-node-single-writer"
      sticky      = true
    }

    task "write" {
      driver = "exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo written by $NOMAD_ALLOC_ID >> /data/log; cat /data/log"]
      }

      volume_mount {
        volume      = "data"
        destination = "/data"
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
