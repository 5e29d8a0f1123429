# In mig-parted's format. The all-balanced counts are those that NVIDIA gives for these GPUs.
version: v1
mig-configs:
  all-disabled:
    - {devices: all, mig-enabled: false}

  all-balanced:
    - devices: all
      device-filter: ["0x233010DE", "0x233110DE"]
      mig-enabled: true
      mig-devices: {1g.10gb: 2, 2g.20gb: 1, 3g.40gb: 1}
    - devices: all
      device-filter: "0x20B710DE"
      mig-enabled: true
      mig-devices:
        "1g.6gb": 2
        "2g.12gb": 1
