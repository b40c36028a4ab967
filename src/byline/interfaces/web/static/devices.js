// Opening the microphone, the camera or a screen, and saying why that failed.

const REASONS = {
  NotAllowedError: (name) => `This page may not use the ${name}. Allow it in the browser's settings for this site, then try again.`,
  NotFoundError: (name) => `No ${name} was found. Connect one, then try again.`,
  NotReadableError: (name) => `The ${name} cannot be opened. Another program may be using it.`,
};

/** `open` gets `navigator.mediaDevices`. The error's `cause` is the browser's own. */
export async function openDevice(name, open) {
  if (!isSecureContext) {
    throw new Error(`A browser gives the ${name} only to a page on HTTPS or on localhost. Pair this device under Control, Devices.`);
  }
  try {
    return await open(navigator.mediaDevices);
  } catch (cause) {
    throw new Error(REASONS[cause.name]?.(name) ?? `The ${name} cannot be opened: ${cause.message}`, { cause });
  }
}

export function release(stream) {
  for (const track of stream?.getTracks() ?? []) track.stop();
}
