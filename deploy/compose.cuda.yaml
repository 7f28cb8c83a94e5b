# docker compose -f compose.yaml -f compose.cuda.yaml up --build --detach
services:
  code:
    build:
      args:
        DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
