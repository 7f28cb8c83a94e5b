load_from:
  - python_module:
      module_name: iact_assets.definitions
      location_name: iact_assets
