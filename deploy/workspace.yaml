load_from:
  - grpc_server:
      socket:
        env: IACT_CODE_SOCKET
      location_name: iact_assets
